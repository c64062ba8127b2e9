import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('scheduler', '0003_operations'),
    ]

    operations = [
        migrations.AddField(
            model_name='attempt',
            name='target',
            field=models.CharField(blank=True, help_text="Else its host's platform.", max_length=120),
        ),
        migrations.AddField(
            model_name='host',
            name='boinc_aborts',
            field=models.JSONField(default=dict, editable=False, help_text='When each aborted job was first reported.'),
        ),
        migrations.AddField(
            model_name='host',
            name='boinc_cpid',
            field=models.CharField(blank=True, editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name='host',
            name='boinc_seqno',
            field=models.PositiveIntegerField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name='host',
            name='client',
            field=models.CharField(choices=[('agent', "Batchyard's agent"), ('boinc', 'BOINC')], default='agent', max_length=10, verbose_name='client'),
        ),
        migrations.AddField(
            model_name='host',
            name='due_at',
            field=models.DateTimeField(editable=False, help_text='If told to take its time.', null=True),
        ),
        migrations.AddField(
            model_name='host',
            name='resting_until',
            field=models.DateTimeField(editable=False, help_text='After its failures.', null=True),
        ),
        migrations.AddField(
            model_name='host',
            name='targets',
            field=models.TextField(blank=True, editable=False, help_text="A BOINC client's, best first."),
        ),
        migrations.AddField(
            model_name='host',
            name='trouble',
            field=models.JSONField(editable=False, help_text='Why it asks for no work.', null=True),
        ),
        migrations.AddField(
            model_name='sitesettings',
            name='open_to_volunteers',
            field=models.BooleanField(db_default=False, default=False, help_text='The home page invites them, and anyone may sign up, here or from BOINC.', verbose_name='open to BOINC volunteers'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='boinc_email',
            field=models.EmailField(db_default='', default='', editable=False, help_text='The address in that digest.', max_length=254),
        ),
        migrations.AddField(
            model_name='submitter',
            name='boinc_hash',
            field=models.CharField(db_default='', default='', editable=False, help_text="Of BOINC's digest.", max_length=128),
        ),
        migrations.AlterField(
            model_name='batch',
            name='platforms',
            field=models.JSONField(blank=True, default=list, help_text="Its app's targets."),
        ),
        migrations.CreateModel(
            name='Volunteer',
            fields=[
                ('account', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='volunteer', serialize=False, to=settings.AUTH_USER_MODEL)),
                ('sealed_key', models.TextField(blank=True, help_text='Its secret, which every lookup returns.')),
                ('preferences', models.JSONField(default=dict, help_text='Those that their hosts start with.')),
                ('cores_percent', models.PositiveSmallIntegerField(default=100, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)], verbose_name='share of the cores, in percent')),
                ('time_percent', models.PositiveSmallIntegerField(default=100, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)], verbose_name='share of the time, in percent')),
                ('while_in_use', models.BooleanField(default=True, verbose_name='compute while the computer is in use')),
                ('limits_time', models.PositiveBigIntegerField(default=0, help_text='When they last set those three, in Unix seconds. 0 is never.')),
                ('key', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='scheduler.enrolmenttoken')),
            ],
        ),
    ]
