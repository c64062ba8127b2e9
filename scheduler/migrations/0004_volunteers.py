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
            name='client',
            field=models.CharField(choices=[('agent', "Batchyard's agent"), ('boinc', 'BOINC')], default='agent', max_length=10, verbose_name='client'),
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
        migrations.AlterField(
            model_name='batch',
            name='platforms',
            field=models.JSONField(blank=True, default=list, help_text="Its app's targets."),
        ),
    ]
