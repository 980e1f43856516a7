"""The product's settings, kept away from the developer's own database and cluster."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("PODFIT_") and name != "PODFIT_TEST_TOOLS"]:
    del os.environ[name]
for name in ("DATABASE_URL", "REDIS_URL", "KUBERNETES_SERVICE_HOST"):
    os.environ.pop(name, None)
os.environ["PODFIT_HOME"] = tempfile.mkdtemp(prefix="podfit-tests-")
os.environ["KUBECONFIG"] = os.devnull
atexit.register(shutil.rmtree, os.environ["PODFIT_HOME"], ignore_errors=True)

from dashboard.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
