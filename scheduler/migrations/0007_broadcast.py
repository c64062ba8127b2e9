import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('scheduler', '0006_research'),
    ]

    operations = [
        migrations.AddField(
            model_name='host',
            name='stored_listener',
            field=models.JSONField(editable=False, help_text='For other hosts.', null=True),
        ),
        migrations.AddField(
            model_name='news',
            name='broadcasts',
            field=models.BigIntegerField(default=0, help_text='Rises with each broadcast.'),
        ),
        migrations.AddField(
            model_name='upload',
            name='lifetime_seconds',
            field=models.FloatField(default=172800.0, help_text='From its last bytes.'),
        ),
        migrations.AddField(
            model_name='upload',
            name='open_ended',
            field=models.BooleanField(default=False, help_text='Its length grows as bytes come.'),
        ),
        migrations.CreateModel(
            name='Broadcast',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pool', models.CharField(choices=[('home', 'home'), ('campus', 'campus'), ('foreign', 'foreign')], max_length=10)),
                ('requirement', models.TextField(blank=True)),
                ('executable', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('upload', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='broadcast', to='scheduler.upload')),
            ],
        ),
        migrations.CreateModel(
            name='Relay',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('subject', models.CharField(help_text='What grants call the file.', max_length=64)),
                ('circle', models.CharField(max_length=255)),
                ('positions', models.PositiveIntegerField(default=0, help_text='How many it has given out.')),
                ('awaited', models.PositiveIntegerField(default=0, help_text='The most that this wave can have.')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('subject', 'circle'), name='one_relay')],
            },
        ),
        migrations.CreateModel(
            name='Copy',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('waiting', 'Waiting'), ('receiving', 'Receiving'), ('ready', 'Ready'), ('failed', 'Failed'), ('skipped', 'Skipped'), ('away', 'Away')], default='waiting', max_length=9)),
                ('reason', models.JSONField(help_text='Why it failed, or was skipped.', null=True)),
                ('received_bytes', models.PositiveBigIntegerField(default=0)),
                ('seconds', models.FloatField(default=0)),
                ('broadcast', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='copies', to='scheduler.broadcast')),
                ('host', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='scheduler.host')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('broadcast', 'host'), name='one_copy')],
            },
        ),
        migrations.CreateModel(
            name='Link',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField(blank=True, help_text="The file's, where it was asked for.")),
                ('size', models.PositiveBigIntegerField(help_text='Unknown for a stream.', null=True)),
                ('state', models.CharField(choices=[('gathering', 'waiting'), ('moving', 'on its way'), ('arrived', 'arrived'), ('failed', 'failed'), ('lost', 'host lost'), ('unheard', 'no word')], default='gathering', max_length=10)),
                ('position', models.PositiveIntegerField(null=True)),
                ('joined_at', models.DateTimeField()),
                ('heard_at', models.DateTimeField()),
                ('seconds', models.FloatField(null=True)),
                ('from_peers', models.PositiveBigIntegerField(default=0)),
                ('from_server', models.PositiveBigIntegerField(default=0)),
                ('stored_skips', models.JSONField(default=list)),
                ('batch', models.ForeignKey(db_constraint=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='links', to='scheduler.batch')),
                ('broadcast', models.ForeignKey(db_constraint=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='links', to='scheduler.broadcast')),
                ('relay', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='links', to='scheduler.relay')),
                ('host', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='links', to='scheduler.host')),
                ('source', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='scheduler.host')),
                ('upstream', models.ForeignKey(help_text='As planned.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='scheduler.host')),
            ],
            options={
                'constraints': [models.UniqueConstraint(condition=models.Q(('state__in', ('gathering', 'moving'))), fields=('relay', 'host'), name='one_open_link')],
            },
        ),
    ]
