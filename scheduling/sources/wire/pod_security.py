"""The strictest Pod Security level that a manifest's template surely meets, whichever version a namespace pins."""

from typing import Any

import msgspec
from msgspec import field

from scheduling.engine.model.controllers import SecurityLevel
from scheduling.sources.wire.common import Wire
from scheduling.sources.wire.decoding import decode_parsed

_BASELINE_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_SAFE_SYSCTLS = {
    *("kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.tcp_syncookies"),
    *("net.ipv4.ping_group_range", "net.ipv4.ip_unprivileged_port_start"),
}
_SAFE_SELINUX_TYPES = ("", "container_t", "container_init_t", "container_kvm_t")
_RESTRICTED_VOLUME_FIELDS = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "persistentVolumeClaim", "projected"),
    "secret",
}
_CONFINED = ("RuntimeDefault", "Localhost")
_PROFILE_ANNOTATIONS = ("container.apparmor.security.beta.kubernetes.io/", "seccomp.security.alpha.kubernetes.io/")


class Profile(Wire):
    type: str = ""


class SeLinux(Wire):
    type: str = ""
    user: str = ""
    role: str = ""


class Capabilities(Wire):
    add: frozenset[str] = frozenset()
    drop: frozenset[str] = frozenset()


class Windows(Wire):
    host_process: bool = False


class Sysctl(Wire):
    name: str = ""


class Context(Wire):
    """A pod's securityContext or a container's."""

    privileged: bool = False
    allow_privilege_escalation: bool = True
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    proc_mount: str = "Default"
    capabilities: Capabilities = field(default_factory=Capabilities)
    seccomp_profile: Profile | None = None
    app_armor_profile: Profile | None = None
    se_linux_options: SeLinux = field(default_factory=SeLinux)
    windows_options: Windows = field(default_factory=Windows)
    sysctls: tuple[Sysctl, ...] = ()


class Target(Wire):
    host: str = ""


class Handler(Wire):
    http_get: Target = field(default_factory=Target)
    tcp_socket: Target = field(default_factory=Target)


class Lifecycle(Wire):
    post_start: Handler | None = None
    pre_stop: Handler | None = None


class Port(Wire):
    host_port: int = 0


class Container(Wire):
    security_context: Context = field(default_factory=Context)
    ports: tuple[Port, ...] = ()
    liveness_probe: Handler | None = None
    readiness_probe: Handler | None = None
    startup_probe: Handler | None = None
    lifecycle: Lifecycle = field(default_factory=Lifecycle)

    @property
    def reaches_a_host(self) -> bool:
        probes = (self.liveness_probe, self.readiness_probe, self.startup_probe)
        handlers = filter(None, (*probes, self.lifecycle.post_start, self.lifecycle.pre_stop))
        names_a_host = any(handler.http_get.host or handler.tcp_socket.host for handler in handlers)
        return names_a_host or any(port.host_port for port in self.ports)


class Spec(Wire):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    security_context: Context = field(default_factory=Context)
    volumes: tuple[dict[str, Any], ...] = ()
    host_network: bool = False
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")


def security_level(pod_spec: dict[str, Any], annotation_keys: tuple[str, ...]) -> SecurityLevel:
    try:
        spec = decode_parsed(Spec, pod_spec)
    except msgspec.ValidationError:
        return ""
    names_a_profile = any(prefix in key for key in annotation_keys for prefix in _PROFILE_ANNOTATIONS)
    if names_a_profile or not _meets_baseline(spec):
        return ""
    return "restricted" if _meets_restricted(spec) else "baseline"


def _meets_baseline(spec: Spec) -> bool:
    containers = spec.containers + spec.init_containers
    if spec.host_network or spec.host_pid or spec.host_ipc or any("hostPath" in volume for volume in spec.volumes):
        return False
    if any(container.reaches_a_host for container in containers):
        return False
    contexts = [spec.security_context, *(container.security_context for container in containers)]
    return all(map(_is_unprivileged, contexts))


def _is_unprivileged(context: Context) -> bool:
    profiles = filter(None, (context.seccomp_profile, context.app_armor_profile))
    se_linux = context.se_linux_options
    return (
        not (context.privileged or context.windows_options.host_process or se_linux.user or se_linux.role)
        and se_linux.type in _SAFE_SELINUX_TYPES
        and context.proc_mount == "Default"
        and context.capabilities.add <= _BASELINE_CAPABILITIES
        and all(profile.type in _CONFINED for profile in profiles)
        and all(sysctl.name in _SAFE_SYSCTLS for sysctl in context.sysctls)
    )


def _meets_restricted(spec: Spec) -> bool:
    pod = spec.security_context
    if pod.run_as_non_root is False or pod.run_as_user == 0:
        return False
    if not all(volume.keys() <= _RESTRICTED_VOLUME_FIELDS for volume in spec.volumes):
        return False
    return all(_is_restricted(container.security_context, pod) for container in spec.containers + spec.init_containers)


def _is_restricted(own: Context, pod: Context) -> bool:
    is_non_root = pod.run_as_non_root if own.run_as_non_root is None else own.run_as_non_root
    return (
        bool(is_non_root)
        and own.run_as_user != 0
        and not own.allow_privilege_escalation
        and (own.seccomp_profile or pod.seccomp_profile) is not None
        and "ALL" in own.capabilities.drop
        and own.capabilities.add <= {"NET_BIND_SERVICE"}
    )
