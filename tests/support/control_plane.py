"""A real etcd and kube-apiserver on loopback. There is no kubelet, and no controller until a test starts one."""

import json
import re
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.kube_client import ApiError, KubeClient
from tests.support.processes import Process, clean_environment, free_port
from tests.support.programs import program

DUMPED_KINDS = {
    "v1": ["Namespace", "Node", "Pod", "PersistentVolume", "PersistentVolumeClaim", "Event"],
    "apps/v1": ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
    "batch/v1": ["CronJob", "Job"],
    "node.k8s.io/v1": ["RuntimeClass"],
    "policy/v1": ["PodDisruptionBudget"],
    "scheduling.k8s.io/v1": ["PriorityClass"],
    "storage.k8s.io/v1": ["CSIDriver", "CSINode", "CSIStorageCapacity", "StorageClass", "VolumeAttachment"],
}


class ControlPlane(KubeClient):
    def __init__(self, api_server_flags=(), etcd_quota_bytes=2 * 1024**3, go_gc_percent=200):
        """The default garbage collection, half as frequent as Go's own, trades memory for a quicker start."""
        self._etcd, self._api_server_program = program("etcd"), program("kube-apiserver")
        self._api_server_flags = api_server_flags
        self._etcd_quota_bytes, self._go_gc_percent = etcd_quota_bytes, go_gc_percent
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._cleanup = ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="podfit-control-plane-"))
        self._cleanup.callback(shutil.rmtree, self.folder)
        self.port = free_port()
        self.token = secrets.token_hex()
        self.ca_file = self.folder / "apiserver.crt"
        super().__init__(f"https://127.0.0.1:{self.port}", self.ca_file, self.token)
        self.kubeconfig = self.kubeconfig_for(self.token)

    def __enter__(self):
        try:
            self._write_credentials()
            self._start_etcd()
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._http.clear()
        self._cleanup.close()

    @property
    def version(self):
        """For instance (1, 34, 3)."""
        return tuple(map(int, re.findall(r"\d+", self.get("/version")["gitVersion"])[:3]))

    def dump(self):
        """What `kubectl get … -A -o json` would print for every kind that bears on scheduling."""
        items = [item for group, kinds in DUMPED_KINDS.items() for kind in kinds for item in self.items(group, kind)]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    def kubectl(self, *args, stdin=None):
        """Runs the real kubectl as the administrator, and returns what it printed."""
        result = subprocess.run(
            [program("kubectl"), *map(str, args)],
            env=clean_environment(self.folder, {"KUBECONFIG": self.kubeconfig}),
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=120,
        )
        if result.returncode:
            raise ApiError(f"kubectl {args} exited with {result.returncode}: {result.stderr}")
        return result.stdout

    def kubeconfig_for(self, token):
        """A kubeconfig whose one context, "test", presents this bearer token."""
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(config))
        return path

    def start_controllers(self, names, flags=()):
        """Starts these controllers. It does not wait for them: wait for their effect."""
        return self.launch(
            program("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(names)}",
            "--leader-elect=false",
            "--secure-port=0",
            # No kubelet reports in, and the nodes must not go unreachable for that.
            "--node-monitor-grace-period=1h",
            "--node-startup-grace-period=1h",
            *flags,
        )

    def start_api_server(self, timeout=90):
        self._api_server = self.launch(
            self._api_server_program,
            f"--etcd-servers={self.etcd_url}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={self.folder}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=signing.key",
            "--service-account-signing-key-file=signing.key",
            "--service-account-issuer=https://podfit.test",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self._api_server_flags,
        )
        self._api_server.wait_until(
            lambda: self.get("/readyz") and self.get("/api/v1/namespaces/default"),
            interval=0.1,
            timeout=timeout,
            ignoring=(ApiError, urllib3.exceptions.HTTPError),
        )

    def stop_api_server(self):
        """Ends it as a crash would. start_api_server brings it back with the same port, certificate and data."""
        self._api_server.kill()

    def launch(self, executable, *flags):
        """Starts a program that ends with the control plane."""
        log = self.folder / f"{Path(executable).name}.log"
        environment = clean_environment(self.folder, {"GOGC": self._go_gc_percent})
        process = Process([executable, *flags], log, cwd=self.folder, env=environment)
        self._cleanup.callback(process.kill)  # A graceful stop would wait a minute for open watches.
        return process

    def _start_etcd(self):
        peer_url = f"http://127.0.0.1:{free_port()}"
        etcd = self.launch(
            self._etcd,
            "--data-dir=etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            f"--quota-backend-bytes={self._etcd_quota_bytes}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=10",  # A lone member still waits out an election.
            "--election-timeout=100",
        )
        etcd.wait_until(
            lambda: urllib3.request("GET", f"{self.etcd_url}/health", retries=False).status == 200,
            ignoring=urllib3.exceptions.HTTPError,
        )

    def _write_credentials(self):
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self.folder / "signing.key").write_bytes(key)
