import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import scheduler.webhooks.models
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
        ('contenttypes', '0002_remove_content_type_name'),
        ('scheduler', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='AccessRequest',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('why', models.CharField(max_length=500, verbose_name='What would you like to run?')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='created')),
            ],
            options={
                'verbose_name': 'request for access',
                'verbose_name_plural': 'requests for access',
            },
        ),
        migrations.CreateModel(
            name='Article',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('title', models.CharField(max_length=200, verbose_name='title')),
                ('title_en', models.CharField(max_length=200, null=True, verbose_name='title')),
                ('title_de', models.CharField(max_length=200, null=True, verbose_name='title')),
                ('title_fr', models.CharField(max_length=200, null=True, verbose_name='title')),
                ('title_es', models.CharField(max_length=200, null=True, verbose_name='title')),
                ('title_pl', models.CharField(max_length=200, null=True, verbose_name='title')),
                ('title_zh_hans', models.CharField(max_length=200, null=True, verbose_name='title')),
                ('title_ar', models.CharField(max_length=200, null=True, verbose_name='title')),
                ('text', models.TextField(blank=True, verbose_name='text')),
                ('text_en', models.TextField(blank=True, null=True, verbose_name='text')),
                ('text_de', models.TextField(blank=True, null=True, verbose_name='text')),
                ('text_fr', models.TextField(blank=True, null=True, verbose_name='text')),
                ('text_es', models.TextField(blank=True, null=True, verbose_name='text')),
                ('text_pl', models.TextField(blank=True, null=True, verbose_name='text')),
                ('text_zh_hans', models.TextField(blank=True, null=True, verbose_name='text')),
                ('text_ar', models.TextField(blank=True, null=True, verbose_name='text')),
                ('published_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name='published')),
                ('public', models.BooleanField(default=True, verbose_name='visitors see it too')),
            ],
            options={
                'verbose_name': 'news item',
                'verbose_name_plural': 'news',
            },
        ),
        migrations.CreateModel(
            name='CacheEntry',
            fields=[
                ('cache_key', models.CharField(max_length=255, primary_key=True, serialize=False)),
                ('value', models.TextField()),
                ('expires', models.DateTimeField(db_index=True)),
            ],
            options={
                'db_table': 'batchyard_cache',
            },
        ),
        migrations.CreateModel(
            name='Change',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='time')),
                ('action', models.CharField(choices=[('added', 'added'), ('changed', 'changed'), ('deleted', 'deleted')], max_length=10, verbose_name='action')),
                ('object_id', models.CharField(max_length=64)),
                ('label', models.CharField(max_length=200, verbose_name='name')),
                ('fields', models.JSONField(default=dict)),
            ],
            options={
                'verbose_name': 'change',
                'verbose_name_plural': 'log of changes',
            },
        ),
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.UUIDField(default=uuid.uuid4, help_text='The webhook-id of every try.')),
                ('event', models.CharField(max_length=40)),
                ('body', models.TextField()),
                ('state', models.CharField(choices=[('waiting', 'waiting'), ('succeeded', 'delivered'), ('failed', 'failed')], default='waiting', max_length=10)),
                ('tries', models.PositiveSmallIntegerField(default=0)),
                ('status', models.PositiveSmallIntegerField(blank=True, null=True)),
                ('trouble', models.CharField(blank=True, choices=[('not_allowed', 'The host is no longer allowed. Ask an admin.'), ('unreachable', 'The host could not be reached.'), ('certificate', 'No secure connection was made. Check the certificate.'), ('timed_out', 'The answer took too long.'), ('not_http', 'The answer was not HTTP.'), ('redirect', 'Redirects are not followed. Use the final address.')], max_length=20)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('due_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now, help_text='When it is next tried or, once it no longer waits, forgotten.')),
            ],
        ),
        migrations.CreateModel(
            name='GroupQuota',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('quota_bytes', models.PositiveBigIntegerField(help_text='Members with less are raised to it, now and when they join.', verbose_name='quota of each member')),
            ],
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(editable=False, max_length=64, unique=True)),
                ('hint', models.CharField(editable=False, max_length=12, verbose_name='starts with')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name='created')),
                ('revoked_at', models.DateTimeField(editable=False, null=True, verbose_name='revoked')),
                ('ends_at', models.DateTimeField(blank=True, null=True, verbose_name='end date')),
                ('fate', models.CharField(choices=[('keep', 'Keep the batches, and revoke the hosts'), ('hand_over', 'Hand the batches and hosts over to another account'), ('delete', 'Delete the batches for good, and revoke the hosts')], default='keep', max_length=10, verbose_name='at the end')),
                ('quota_bytes', models.PositiveBigIntegerField(blank=True, null=True, verbose_name='disk quota')),
                ('scripts', models.BooleanField(default=False, verbose_name='may run their own commands')),
                ('expires_at', models.DateTimeField(verbose_name='link works until')),
                ('max_uses', models.PositiveIntegerField(blank=True, null=True, verbose_name='most uses')),
                ('username', models.CharField(blank=True, max_length=150, verbose_name='username')),
                ('email', models.EmailField(blank=True, max_length=254, verbose_name='email address')),
                ('first_name', models.CharField(blank=True, max_length=150, verbose_name='first name')),
                ('last_name', models.CharField(blank=True, max_length=150, verbose_name='last name')),
            ],
            options={
                'verbose_name': 'invitation',
                'verbose_name_plural': 'invitations',
            },
        ),
        migrations.CreateModel(
            name='Label',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('param', models.CharField(max_length=200, verbose_name='parameter')),
                ('choice', models.TextField(blank=True)),
                ('text', models.CharField(blank=True, max_length=1000, verbose_name='label')),
                ('text_en', models.CharField(blank=True, max_length=1000, null=True, verbose_name='label')),
                ('text_de', models.CharField(blank=True, max_length=1000, null=True, verbose_name='label')),
                ('text_fr', models.CharField(blank=True, max_length=1000, null=True, verbose_name='label')),
                ('text_es', models.CharField(blank=True, max_length=1000, null=True, verbose_name='label')),
                ('text_pl', models.CharField(blank=True, max_length=1000, null=True, verbose_name='label')),
                ('text_zh_hans', models.CharField(blank=True, max_length=1000, null=True, verbose_name='label')),
                ('text_ar', models.CharField(blank=True, max_length=1000, null=True, verbose_name='label')),
                ('help', models.CharField(blank=True, max_length=1000, verbose_name='help')),
                ('help_en', models.CharField(blank=True, max_length=1000, null=True, verbose_name='help')),
                ('help_de', models.CharField(blank=True, max_length=1000, null=True, verbose_name='help')),
                ('help_fr', models.CharField(blank=True, max_length=1000, null=True, verbose_name='help')),
                ('help_es', models.CharField(blank=True, max_length=1000, null=True, verbose_name='help')),
                ('help_pl', models.CharField(blank=True, max_length=1000, null=True, verbose_name='help')),
                ('help_zh_hans', models.CharField(blank=True, max_length=1000, null=True, verbose_name='help')),
                ('help_ar', models.CharField(blank=True, max_length=1000, null=True, verbose_name='help')),
            ],
            options={
                'verbose_name': 'label',
                'verbose_name_plural': 'labels',
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='LivePiece',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('output', 'output'), ('stdout', 'standard output'), ('stderr', 'standard error')], max_length=6)),
                ('start', models.PositiveBigIntegerField()),
                ('end', models.PositiveBigIntegerField()),
                ('data', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='QuotaRequest',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('wanted_bytes', models.PositiveBigIntegerField(verbose_name='quota wanted')),
                ('why', models.TextField(blank=True, verbose_name='reason')),
                ('state', models.CharField(choices=[('open', 'open'), ('granted', 'granted'), ('declined', 'declined')], default='open', max_length=10, verbose_name='state')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='created')),
            ],
            options={
                'verbose_name': 'quota request',
                'verbose_name_plural': 'quota requests',
            },
        ),
        migrations.CreateModel(
            name='Sharing',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('full', models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name='Usage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('hour', models.DateTimeField()),
                ('succeeded', models.PositiveIntegerField(default=0, help_text='Jobs.')),
                ('failed', models.PositiveIntegerField(default=0, help_text='Attempts.')),
                ('cpu_seconds', models.FloatField(default=0)),
                ('peak_bytes', models.PositiveBigIntegerField(default=0, help_text="If the day's most so far.")),
            ],
        ),
        migrations.CreateModel(
            name='Webhook',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('url', models.CharField(max_length=2000)),
                ('events', models.JSONField(default=list)),
                ('secret', models.CharField(default=scheduler.webhooks.models.new_secret, max_length=60)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name='attempt',
            name='error_line',
            field=models.TextField(blank=True, help_text='What its stderr says of its failure.'),
        ),
        migrations.AddField(
            model_name='attempt',
            name='followed_until',
            field=models.DateTimeField(help_text='Somebody is reading its log.', null=True),
        ),
        migrations.AddField(
            model_name='attempt',
            name='has_live_log',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='attempt',
            name='peak_memory_bytes',
            field=models.PositiveBigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='batch',
            name='forgiven_at',
            field=models.DateTimeField(blank=True, help_text='Strikes count from here.', null=True),
        ),
        migrations.AddField(
            model_name='batch',
            name='on_trial',
            field=models.BooleanField(default=False, help_text='The jobs without rows are held.'),
        ),
        migrations.AddField(
            model_name='batch',
            name='strikes',
            field=models.PositiveIntegerField(default=0, help_text='Failures before any success.'),
        ),
        migrations.AddField(
            model_name='batch',
            name='trial',
            field=models.PositiveSmallIntegerField(default=0, help_text='Jobs to try before the rest.'),
        ),
        migrations.AddField(
            model_name='batchevent',
            name='announced',
            field=models.BooleanField(default=False, help_text='Its webhooks have been queued.'),
        ),
        migrations.AddField(
            model_name='host',
            name='standing',
            field=models.CharField(choices=[('serving', 'in service'), ('drained', 'drained'), ('banned', 'banned')], default='serving', editable=False, max_length=10, verbose_name='state'),
        ),
        migrations.AddField(
            model_name='host',
            name='token',
            field=models.ForeignKey(editable=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='hosts', to='scheduler.enrolmenttoken', verbose_name='enrolment token'),
        ),
        migrations.AddField(
            model_name='job',
            name='cause',
            field=models.CharField(blank=True, help_text='Shared by like failures.', max_length=16),
        ),
        migrations.AddField(
            model_name='sitesettings',
            name='default_share',
            field=models.FloatField(default=1, validators=[django.core.validators.MinValueValidator(0.001), django.core.validators.MaxValueValidator(1000000)], verbose_name='share of a new account'),
        ),
        migrations.AddField(
            model_name='sitesettings',
            name='open_signup',
            field=models.BooleanField(db_default=False, default=True, help_text='As a volunteer. Otherwise a new account needs an invitation.', verbose_name='anyone may sign up'),
        ),
        migrations.AddField(
            model_name='sitesettings',
            name='webhook_hosts',
            field=models.TextField(blank=True, help_text='One name on each line. A name that starts with a dot covers its subdomains. With none, webhooks are off.', verbose_name='hosts that webhooks may call'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='approved',
            field=models.BooleanField(default=True, help_text="Otherwise the account is a volunteer's, which can only add hosts.", verbose_name='may submit'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='deactivated_at',
            field=models.DateTimeField(editable=False, help_text='The last time.', null=True),
        ),
        migrations.AddField(
            model_name='submitter',
            name='ends_at',
            field=models.DateTimeField(blank=True, null=True, verbose_name='end date'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='fate',
            field=models.CharField(choices=[('keep', 'Keep the batches, and revoke the hosts'), ('hand_over', 'Hand the batches and hosts over to another account'), ('delete', 'Delete the batches for good, and revoke the hosts')], default='keep', max_length=10, verbose_name='at the end'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='heir',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='hand over to'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='language',
            field=models.CharField(blank=True, max_length=20, verbose_name='language'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='time_zone',
            field=models.CharField(blank=True, max_length=64, verbose_name='time zone'),
        ),
        migrations.AddField(
            model_name='submitter',
            name='warned_of',
            field=models.DateTimeField(editable=False, help_text='This end date.', null=True),
        ),
        migrations.AddField(
            model_name='submitter',
            name='winding_up',
            field=models.BooleanField(default=False, editable=False, help_text='Deactivated, but its fate is not carried out yet.'),
        ),
        migrations.AlterField(
            model_name='notice',
            name='code',
            field=models.CharField(max_length=40),
        ),
        migrations.AddIndex(
            model_name='batchevent',
            index=models.Index(condition=models.Q(('announced', False)), fields=['id'], name='event_to_announce'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(condition=models.Q(('state', 'failed')), fields=['batch', 'cause', 'index', 'state'], name='job_by_cause'),
        ),
        migrations.AddField(
            model_name='accessrequest',
            name='submitter',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='access_request', to=settings.AUTH_USER_MODEL, verbose_name='account'),
        ),
        migrations.AddField(
            model_name='change',
            name='actor',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='who'),
        ),
        migrations.AddField(
            model_name='change',
            name='kind',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='contenttypes.contenttype', verbose_name='kind'),
        ),
        migrations.AddField(
            model_name='groupquota',
            name='group',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='quota', to='auth.group'),
        ),
        migrations.AddField(
            model_name='invitation',
            name='created_by',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='invitations', to=settings.AUTH_USER_MODEL, verbose_name='created by'),
        ),
        migrations.AddField(
            model_name='invitation',
            name='group',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='auth.group', verbose_name='group'),
        ),
        migrations.AddField(
            model_name='invitation',
            name='heir',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='hand over to'),
        ),
        migrations.AddField(
            model_name='invitation',
            name='members',
            field=models.ManyToManyField(related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='used by'),
        ),
        migrations.AddField(
            model_name='label',
            name='app',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='labels', to='scheduler.app'),
        ),
        migrations.AddField(
            model_name='livepiece',
            name='attempt',
            field=models.ForeignKey(on_delete=django.db.models.deletion.DO_NOTHING, related_name='live_pieces', to='scheduler.attempt'),
        ),
        migrations.AddField(
            model_name='quotarequest',
            name='submitter',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='quota_requests', to=settings.AUTH_USER_MODEL, verbose_name='submitter'),
        ),
        migrations.AddField(
            model_name='sharing',
            name='batch',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='sharings', to='scheduler.batch'),
        ),
        migrations.AddField(
            model_name='sharing',
            name='group',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sharings', to='auth.group'),
        ),
        migrations.AddField(
            model_name='usage',
            name='submitter',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='webhook',
            name='owner',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='webhooks', to=settings.AUTH_USER_MODEL),
        ),
        migrations.AddField(
            model_name='delivery',
            name='webhook',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deliveries', to='scheduler.webhook'),
        ),
        migrations.AddIndex(
            model_name='change',
            index=models.Index(fields=['kind', 'object_id'], name='change_by_object'),
        ),
        migrations.AddConstraint(
            model_name='quotarequest',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'open')), fields=('submitter',), name='one_open_quota_request'),
        ),
        migrations.AddConstraint(
            model_name='sharing',
            constraint=models.UniqueConstraint(fields=('batch', 'group'), name='shared_once'),
        ),
        migrations.AddConstraint(
            model_name='usage',
            constraint=models.UniqueConstraint(fields=('hour', 'submitter'), name='one_usage_an_hour'),
        ),
    ]
