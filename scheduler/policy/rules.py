"""The policy's settings. docs/scheduling.md has a sentence for each."""

from dataclasses import dataclass

DAY = 86_400


@dataclass(frozen=True, slots=True)
class Rules:
    # Priorities
    credit_seconds: float = 7 * DAY
    slice_seconds: float = 1800
    express_fraction: float = 0.25
    contribution_weight: float = 1
    # Batch deadlines
    min_deadline_seconds: float = 600
    min_admitted_fraction: float = 0.1
    # Matchmaking
    unknown_job_seconds: float = 600
    lateness_factor: float = 3
    # Job deadlines
    resend_rounds: int = 3
    extension_factor: float = 4
    # The tail
    straggler_factor: float = 3
    waste_fraction: float = 0.045
    reserve_factor: float = 30
    min_copies: int = 3
    max_live_attempts: int = 4
    # Limits, and wide jobs: see docs/pool-rules.md
    max_run_seconds: float = 3 * DAY
    checkpoint_seconds: float = 600
    allow_network: bool = True
    drain_hosts: int = 3
    drain_fraction: float = 0.8
    wide_hold_seconds: float = 1200
    # Quorums: see docs/trust.md
    clean_results: int = 50
    spot_check_fraction: float = 0.1
    class_wait_seconds: float = 3600

    def time_limit(self, stated: float) -> float:
        """For an attempt of a job that has ``stated`` its own, or 0."""
        return min(stated or self.max_run_seconds, self.max_run_seconds)
