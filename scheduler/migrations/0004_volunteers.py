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
    ]
