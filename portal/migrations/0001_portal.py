import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Language',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('code', models.CharField(max_length=20, unique=True)),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('right_to_left', models.BooleanField(default=False)),
                ('plural_forms', models.CharField(help_text="As in a .po file's header.", max_length=1000)),
                ('revision', models.UUIDField(default=uuid.uuid4, help_text='New with each change to its edits.')),
            ],
            options={
                'verbose_name': 'language',
                'verbose_name_plural': 'languages',
                'permissions': [('translate', 'Can edit translations')],
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Edit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=16)),
                ('context', models.TextField(blank=True)),
                ('text', models.TextField()),
                ('plural', models.TextField(blank=True)),
                ('forms', models.JSONField(verbose_name='translation')),
                ('language', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='edits', to='portal.language')),
            ],
            options={
                'verbose_name': 'translation',
                'verbose_name_plural': 'translations',
                'default_permissions': (),
                'constraints': [models.UniqueConstraint(fields=('language', 'digest'), name='edited_once')],
            },
        ),
    ]
