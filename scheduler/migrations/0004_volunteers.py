import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0003_operations"),
    ]

    operations = [
        migrations.CreateModel(
            name="ProjectKey",
            fields=[
                ("number", models.PositiveIntegerField(primary_key=True, serialize=False)),
                ("public", models.TextField(help_text="As clients hold it.")),
                (
                    "sealed",
                    models.TextField(
                        blank=True, help_text="The private half, unless kept elsewhere."
                    ),
                ),
                (
                    "endorsement",
                    models.TextField(blank=True, help_text="The previous key's signature of it."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "attempt",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="scheduler.attempt",
                    ),
                ),
                ("outputs", models.PositiveIntegerField(help_text="How many were stored.")),
                (
                    "breach",
                    models.CharField(
                        blank=True, help_text="The outcome, if none could be.", max_length=20
                    ),
                ),
                ("detail", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="RemoteBatch",
            fields=[
                (
                    "batch",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="remote",
                        serialize=False,
                        to="scheduler.batch",
                    ),
                ),
                ("awaits_jobs", models.BooleanField(default=False)),
                (
                    "expires_at",
                    models.DateTimeField(db_index=True, help_text="It is retired then.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RetiredBatch",
            fields=[
                (
                    "id",
                    models.BigIntegerField(
                        help_text="The batch's.", primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("total", models.PositiveIntegerField()),
                ("succeeded", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Signature",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("md5", models.CharField(max_length=32)),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Stretch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("size", models.PositiveBigIntegerField()),
                ("sha256", models.CharField(max_length=64)),
                ("md5", models.CharField(max_length=32)),
                ("crc32", models.PositiveBigIntegerField()),
                ("data", models.BinaryField(null=True)),
                ("slot", models.PositiveIntegerField(help_text="Which of the attempt's uploads.")),
                ("start", models.PositiveBigIntegerField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SubmitKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "hint",
                    models.CharField(editable=False, max_length=12, verbose_name="starts with"),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="created"
                    ),
                ),
                (
                    "revoked_at",
                    models.DateTimeField(editable=False, null=True, verbose_name="revoked"),
                ),
                ("sealed", models.TextField(editable=False)),
            ],
        ),
        migrations.CreateModel(
            name="TrackRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "confirmed",
                    models.PositiveIntegerField(default=0, help_text="Since it was last wrong."),
                ),
                (
                    "wrong",
                    models.PositiveIntegerField(
                        default=0, help_text="Wrong since it was last right."
                    ),
                ),
                ("jobs_done", models.PositiveBigIntegerField(default=0)),
                ("work_done", models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Volunteer",
            fields=[
                (
                    "account",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="volunteer",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "sealed_key",
                    models.TextField(
                        blank=True, help_text="Its secret, which every lookup returns."
                    ),
                ),
                (
                    "preferences",
                    models.JSONField(default=dict, help_text="Those that their hosts start with."),
                ),
                (
                    "cores_percent",
                    models.PositiveSmallIntegerField(
                        default=100,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="share of the cores, in percent",
                    ),
                ),
                (
                    "time_percent",
                    models.PositiveSmallIntegerField(
                        default=100,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="share of the time, in percent",
                    ),
                ),
                (
                    "while_in_use",
                    models.BooleanField(
                        default=True, verbose_name="compute while the computer is in use"
                    ),
                ),
                (
                    "limits_time",
                    models.PositiveBigIntegerField(
                        default=0,
                        help_text="When they last set those three, in Unix seconds. 0 is never.",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="answer",
            field=models.CharField(
                blank=True, help_text="Results that match share it.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="host_class",
            field=models.CharField(
                blank=True, help_text="If its app asks for one.", max_length=100
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="target",
            field=models.CharField(
                blank=True, help_text="Else its host's platform.", max_length=120
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="checked",
            field=models.BooleanField(default=False, help_text="It needs a quorum, or validate."),
        ),
        migrations.AddField(
            model_name="batch",
            name="quorum",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="host",
            name="boinc_aborts",
            field=models.JSONField(
                default=dict, editable=False, help_text="When each aborted job was first reported."
            ),
        ),
        migrations.AddField(
            model_name="host",
            name="boinc_cpid",
            field=models.CharField(blank=True, editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="host",
            name="boinc_seqno",
            field=models.PositiveIntegerField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="host",
            name="client",
            field=models.CharField(
                choices=[("agent", "Batchyard's agent"), ("boinc", "BOINC")],
                default="agent",
                max_length=10,
                verbose_name="client",
            ),
        ),
        migrations.AddField(
            model_name="host",
            name="due_at",
            field=models.DateTimeField(
                editable=False, help_text="If told to take its time.", null=True
            ),
        ),
        migrations.AddField(
            model_name="host",
            name="resting_until",
            field=models.DateTimeField(editable=False, help_text="After its failures.", null=True),
        ),
        migrations.AddField(
            model_name="host",
            name="targets",
            field=models.TextField(
                blank=True, editable=False, help_text="A BOINC client's, best first."
            ),
        ),
        migrations.AddField(
            model_name="host",
            name="trouble",
            field=models.JSONField(editable=False, help_text="Why it asks for no work.", null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="lacking",
            field=models.PositiveSmallIntegerField(
                default=0, help_text="Attempts that a quorum needs."
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="rejections",
            field=models.PositiveSmallIntegerField(default=0, help_text="Its invalid results."),
        ),
        migrations.AddField(
            model_name="news",
            name="boinc_hosts",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="news",
            name="busy_hosts",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="news",
            name="idle_hosts",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="sitesettings",
            name="open_to_volunteers",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="The home page invites them, and anyone may sign up, here or from BOINC.",
                verbose_name="open to BOINC volunteers",
            ),
        ),
        migrations.AddField(
            model_name="submitter",
            name="boinc_email",
            field=models.EmailField(
                db_default="",
                default="",
                editable=False,
                help_text="The address in that digest.",
                max_length=254,
            ),
        ),
        migrations.AddField(
            model_name="submitter",
            name="boinc_hash",
            field=models.CharField(
                db_default="",
                default="",
                editable=False,
                help_text="Of BOINC's digest.",
                max_length=128,
            ),
        ),
        migrations.AddField(
            model_name="upload",
            name="physical",
            field=models.BooleanField(
                default=False, help_text="BOINC's scripts know it by its name."
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="state",
            field=models.CharField(
                choices=[
                    ("running", "running"),
                    ("reported", "reported"),
                    ("accepted", "accepted"),
                    ("agreed", "agreed"),
                    ("disagreed", "disagreed"),
                    ("invalid", "invalid"),
                    ("unchecked", "unchecked"),
                    ("unconfirmed", "unconfirmed"),
                    ("failed", "failed"),
                    ("lost", "lost"),
                    ("interrupted", "interrupted"),
                    ("returned", "handed back"),
                    ("cancelled", "cancelled"),
                ],
                default="running",
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="batch",
            name="platforms",
            field=models.JSONField(blank=True, default=list, help_text="Its app's targets."),
        ),
        migrations.AddConstraint(
            model_name="upload",
            constraint=models.UniqueConstraint(
                condition=models.Q(("physical", True)),
                fields=("submitter", "name"),
                name="named_once",
            ),
        ),
        migrations.AddField(
            model_name="retiredbatch",
            name="app",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="scheduler.app"
            ),
        ),
        migrations.AddField(
            model_name="retiredbatch",
            name="submitter",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="signature",
            name="key",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="signatures",
                to="scheduler.projectkey",
            ),
        ),
        migrations.AddField(
            model_name="stretch",
            name="attempt",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="scheduler.attempt",
            ),
        ),
        migrations.AddField(
            model_name="stretch",
            name="blob",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="scheduler.blob",
            ),
        ),
        migrations.AddField(
            model_name="submitkey",
            name="submitter",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="submit_keys",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="trackrecord",
            name="app",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="scheduler.app"
            ),
        ),
        migrations.AddField(
            model_name="trackrecord",
            name="host",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="track_records",
                to="scheduler.host",
            ),
        ),
        migrations.AddField(
            model_name="volunteer",
            name="key",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="scheduler.enrolmenttoken",
            ),
        ),
        migrations.AddConstraint(
            model_name="signature",
            constraint=models.UniqueConstraint(fields=("key", "md5"), name="file_signed_once"),
        ),
        migrations.AddConstraint(
            model_name="submitkey",
            constraint=models.UniqueConstraint(
                condition=models.Q(("revoked_at", None)),
                fields=("submitter",),
                name="one_submit_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="trackrecord",
            constraint=models.UniqueConstraint(fields=("host", "app"), name="one_track_record"),
        ),
    ]
