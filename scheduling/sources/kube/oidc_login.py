"""A kubeconfig's `auth-provider: oidc`.

A provider may accept a refresh token only once, so whoever spends it must save the next one in the kubeconfig.
podfit leaves both to kubectl, and runs it only where it can save.
"""

import fcntl
import math
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import IO

import jwt

from scheduling.engine.errors import InputError
from scheduling.sources.kube.target import ClusterError, Target

# kubectl renews a token this long before its end, and no sooner.
_MARGIN_SECONDS = 10


def id_token(target: Target, timeout: float) -> tuple[str, float]:
    """A token that is still valid, and when to ask again."""
    if _renewal_time(_saved(target, "id-token")) <= time.time():
        _renew(target, timeout)
    token = _saved(target, "id-token")
    if _renewal_time(token) + _MARGIN_SECONDS <= time.time():
        raise _expired(target, "kubectl could not renew it", "run kubectl get nodes to see why, and sign in again")
    return token, _renewal_time(token)


def _saved(target: Target, name: str) -> str:
    provider = target.read().user_of(target.context).auth_provider
    return provider.config.get(name, "") if provider else ""


def _renewal_time(token: str) -> float:
    if not token:
        return -math.inf
    try:
        # Only the expiry is read. The API server checks the signature.
        claims = jwt.decode(token, options={"verify_signature": False})
        return float(claims.get("exp", 0)) - _MARGIN_SECONDS
    except jwt.InvalidTokenError, ValueError, TypeError:
        raise InputError("its id-token is not a JSON Web Token") from None


def _expired(target: Target, obstacle: str, advice: str) -> ClusterError:
    return ClusterError(f"The id-token of context {target.context} has expired, and {obstacle}: {advice}.")


def _renew(target: Target, timeout: float) -> None:
    config = target.read()
    user_file = config.user_files[config.contexts[target.context].user]
    deadline = time.monotonic() + timeout
    with user_file.open("rb") as lock:
        while not _take(lock):
            if time.monotonic() > deadline:
                raise _expired(target, "an earlier renewal has not finished", "check the sign-on provider")
            time.sleep(0.05)
        # Whoever held the lock may have renewed it.
        if _renewal_time(_saved(target, "id-token")) <= time.time():
            _check_that_kubectl_can_save(target, user_file, config.files)
            _run_kubectl(target, config.files, lock, timeout)


def _take(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _check_that_kubectl_can_save(target: Target, user_file: Path, files: list[Path]) -> None:
    """It spends the token first, and only then makes a lock file beside each kubeconfig and rewrites the user's."""
    if not _saved(target, "refresh-token"):
        raise _expired(target, "there is no refresh-token", "sign in again")
    folders = [file.parent for file in files]
    for path in (user_file, *folders):
        if not os.access(path, os.W_OK):
            advice = "run kubectl get nodes where it can be written, or give podfit a service account"
            raise _expired(target, f"a new one could not be saved, as {path} is read-only", advice)
    for path in files:
        if Path(f"{path}.lock").exists():
            raise _expired(target, f"{path}.lock is in the way", "delete it if no kubectl is running")


def _run_kubectl(target: Target, files: list[Path], lock: IO[bytes], timeout: float) -> None:
    kubectl = shutil.which("kubectl")
    if not kubectl:
        raise _expired(target, "only kubectl renews it", "put kubectl on PATH, or sign in again")
    # Neither Ctrl-C nor a timeout may end it between spending and saving. It holds the lock until it is done.
    process = subprocess.Popen(
        [kubectl, "get", "--raw=/version", f"--context={target.context}", f"--request-timeout={math.ceil(timeout)}s"],
        env=os.environ | {"KUBECONFIG": os.pathsep.join(map(str, files))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        pass_fds=[lock.fileno()],
    )
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise _expired(target, f"kubectl did not renew it in {timeout:g} s", "check the sign-on provider") from None
