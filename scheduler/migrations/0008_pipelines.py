import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('scheduler', '0007_broadcast'),
    ]

    operations = [
        migrations.AddField(
            model_name='host',
            name='cpu_percent',
            field=models.PositiveSmallIntegerField(default=100, editable=False),
        ),
        migrations.AddField(
            model_name='host',
            name='free_cores',
            field=models.FloatField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name='host',
            name='owes_soundings',
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.CreateModel(
            name='Bandwidth',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('rate', models.FloatField(help_text='Bytes a second. It is 0 if there is no way.', null=True)),
                ('measured_at', models.DateTimeField(null=True)),
                ('asked_at', models.DateTimeField()),
                ('is_awaited', models.BooleanField(default=True)),
                ('receiver', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='scheduler.host')),
                ('sender', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='scheduler.host')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('sender', 'receiver'), name='one_bandwidth')],
            },
        ),
    ]
