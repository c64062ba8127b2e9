import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('scheduler', '0002_portal'),
    ]

    operations = [
        migrations.CreateModel(
            name='Node',
            fields=[
                ('name', models.TextField(primary_key=True, serialize=False)),
                ('traits', models.JSONField(help_text='What it must have in common with the others.')),
                ('heard_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Transfer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=6)),
                ('name', models.CharField(blank=True, max_length=1000)),
                ('size', models.PositiveBigIntegerField()),
                ('sha256', models.CharField(max_length=64)),
                ('executable', models.BooleanField()),
                ('state', models.CharField(choices=[('sending', 'Sending'), ('sent', 'Sent'), ('refused', 'Refused')], default='sending', max_length=7)),
                ('token', models.UUIDField(default=uuid.uuid4)),
                ('upload_id', models.TextField(blank=True, help_text="S3's name for the upload of its parts.")),
                ('expires_at', models.DateTimeField()),
                ('attempt', models.OneToOneField(db_constraint=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='scheduler.attempt')),
            ],
        ),
        migrations.CreateModel(
            name='UploadPiece',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('size', models.PositiveBigIntegerField()),
                ('sha256', models.CharField(max_length=64)),
                ('md5', models.CharField(max_length=32)),
                ('crc32', models.PositiveBigIntegerField()),
                ('data', models.BinaryField(null=True)),
                ('start', models.PositiveBigIntegerField()),
                ('blob', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='scheduler.blob')),
                ('upload', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='pieces', to='scheduler.upload')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('upload', 'start'), name='piece_sent_once')],
            },
        ),
    ]
