"""Why jobs wait for their environment."""

from typing import Any

from django.utils.translation import gettext_lazy as _

TEXTS: dict[str, Any] = {
    "no_host_for_pip_env": _(
        "No suitable host builds environments from a requirements.txt. "
        "A host needs Python, and an up-to-date agent that is started with --environments."
    ),
    "no_host_for_conda_env": _(
        "No suitable host builds environments from an environment.yml. "
        "A host needs micromamba, and an up-to-date agent that is started with --environments."
    ),
    "env_packages_missing": _(
        "The environment “%(name)s” needs packages that were not found: %(packages)s. "
        "Check their names and versions, and submit again."
    ),
    "env_failed": _(
        "The environment “%(name)s” could not be built. The build's log says why. "
        "Mend that and submit again, or resume to go on."
    ),
    "env_lock_failed": _(
        "No online host could install the versions that “%(name)s” is locked to. "
        "The build's log says why. Resume when another host is online, "
        "or submit again with the versions chosen anew (--fresh-env)."
    ),
    "env_host_trouble": _(
        "The host %(host)s had trouble building the environment “%(name)s”, and no other can try. "
        "The build's log says why. Resume the batch once that is mended, or another host is online."
    ),
    "env_awaits_host": _(
        "The suitable hosts that are online could not build the environment. "
        "The build's log says why. The jobs wait for another host."
    ),
}
