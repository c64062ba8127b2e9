import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0007_broadcast"),
    ]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="from_results",
            field=models.BooleanField(default=False, help_text="It had some when last forecast."),
        ),
        migrations.CreateModel(
            name="Pipeline",
            fields=[
                (
                    "batch",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="pipeline",
                        serialize=False,
                        to="scheduler.batch",
                    ),
                ),
                (
                    "phase",
                    models.CharField(
                        choices=[
                            ("placing", "Placing"),
                            ("gathering", "Gathering"),
                            ("flowing", "Flowing"),
                            ("ending", "Ending"),
                        ],
                        default="placing",
                        max_length=10,
                    ),
                ),
                (
                    "since",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        help_text="When a run last began or ended.",
                    ),
                ),
                ("placed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "run",
                    models.PositiveIntegerField(default=0, help_text="The last to have started."),
                ),
                (
                    "moves",
                    models.PositiveIntegerField(default=0, help_text="To better hosts, by choice."),
                ),
                (
                    "closing",
                    models.BooleanField(default=False, help_text="Its sources are to end."),
                ),
                (
                    "saved",
                    models.PositiveIntegerField(
                        default=0, help_text="The last save that is committed."
                    ),
                ),
                ("saved_at", models.DateTimeField(blank=True, null=True)),
                (
                    "saving",
                    models.BooleanField(default=False, help_text="The next save is under way."),
                ),
                (
                    "holding",
                    models.BooleanField(default=False, help_text="After that save the run ends."),
                ),
                (
                    "obstacle",
                    models.JSONField(blank=True, help_text="Why it cannot be placed.", null=True),
                ),
                (
                    "disbanded",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Times in a row that it gave back its slots.",
                    ),
                ),
                (
                    "rests_until",
                    models.DateTimeField(blank=True, help_text="From being planned.", null=True),
                ),
                ("stored_breaks", models.JSONField(blank=True, default=list)),
                ("stored_costs", models.JSONField(blank=True, default=dict)),
                ("stored_prediction", models.JSONField(blank=True, default=dict)),
            ],
        ),
        migrations.AddField(
            model_name="batch",
            name="is_pipeline",
            field=models.BooleanField(default=False, help_text="Its jobs are stages, and parts."),
        ),
        migrations.AddField(
            model_name="cohort",
            name="requirement",
            field=models.TextField(blank=True, help_text="It holds beside the batch's."),
        ),
        migrations.AddField(
            model_name="host",
            name="cpu_percent",
            field=models.PositiveSmallIntegerField(default=100, editable=False),
        ),
        migrations.AddField(
            model_name="host",
            name="free_cores",
            field=models.FloatField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="host",
            name="owes_soundings",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.CreateModel(
            name="Bandwidth",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "rate",
                    models.FloatField(
                        help_text="Bytes a second. It is 0 if there is no way.", null=True
                    ),
                ),
                ("measured_at", models.DateTimeField(null=True)),
                ("asked_at", models.DateTimeField()),
                ("is_awaited", models.BooleanField(default=True)),
                (
                    "receiver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduler.host",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduler.host",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("sender", "receiver"), name="one_bandwidth")
                ],
            },
        ),
        migrations.CreateModel(
            name="Station",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveSmallIntegerField()),
                (
                    "present",
                    models.BooleanField(default=False, help_text="That attempt was running then."),
                ),
                (
                    "has_run",
                    models.BooleanField(default=False, help_text="That attempt has been in a run."),
                ),
                (
                    "has_saved",
                    models.BooleanField(
                        default=False, help_text="That attempt has been in a save."
                    ),
                ),
                (
                    "ready",
                    models.BooleanField(
                        default=False, help_text="It has been heard since the last run."
                    ),
                ),
                ("done", models.BooleanField(default=False)),
                ("released", models.BooleanField(default=False)),
                (
                    "stored_delivery",
                    models.JSONField(blank=True, help_text="For the save under way.", null=True),
                ),
                (
                    "stored_marks",
                    models.JSONField(blank=True, default=list, help_text="At the last save."),
                ),
                ("stored_readings", models.JSONField(blank=True, default=dict)),
                (
                    "attempt",
                    models.ForeignKey(
                        help_text="The last to be seen.",
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="scheduler.attempt",
                    ),
                ),
                (
                    "host",
                    models.ForeignKey(
                        help_text="Where it was last placed.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="scheduler.host",
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="station",
                        to="scheduler.job",
                    ),
                ),
                (
                    "pipeline",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="stations",
                        to="scheduler.pipeline",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("pipeline", "number"), name="station_numbered")
                ],
            },
        ),
    ]
