"""Volumes for pods, with the claims, persistent volumes, classes and drivers behind them."""

from collections import defaultdict
from itertools import count

from .nodes import node_term
from .vocabulary import BETA_ZONE, HOSTNAME, REGION, ZONE, ZONES, manifest, requirement

_STORAGE_API = "storage.k8s.io/v1"
_DISK, _METERED, _EBS = "disk.csi.example.com", "metered.csi.example.com", "ebs.csi.aws.com"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_PROVISIONERS = {"static": _NO_PROVISIONER, "dynamic": _DISK, "zonal": _DISK, "metered": _METERED, "immediate": _DISK}
_BIND_COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}
_CLAIM_TEMPLATE = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
_EPHEMERAL = {"ephemeral": {"volumeClaimTemplate": _CLAIM_TEMPLATE}}


class Storage:
    """Hands out volumes, and gathers in `objects` all that they refer to."""

    def __init__(self, dice, node_names):
        self._dice = dice
        self._node_names = node_names
        self._serial = count(1)
        self._claims_in_use = defaultdict(list)
        self.objects = []
        self._add_classes()
        self._add_capacities()
        for name in node_names:
            self._add_attach_limits(name)
        for _ in range(len(node_names)):
            self._add_free_volume()

    def volumes(self, namespace, pod_name, placed):
        makers = {
            self._bound_claim: 8,
            self._shared_claim: 1 if placed else 4,
            self._waiting_claim: 1 if placed else 9,
            self._broken_claim: 0.2 if placed else 2,
            self._inline_disk: 9 if placed else 6,
            self._ephemeral: 1 if placed else 2,
            # On a placed pod, a foreign claim makes NodeVolumeLimits fail with an error for other pods too.
            self._broken_ephemeral: 0 if placed else 0.6,
        }
        volumes = []
        for number, make in enumerate(self._dice.choices(list(makers), makers.values(), k=self._dice.pick(1, 1, 2, 3))):
            # An ephemeral volume's claim has to bear this name.
            volumes.append({"name": f"v{number}", **make(namespace, f"{pod_name}-v{number}")})
        if placed:
            claims = [each["persistentVolumeClaim"] for each in volumes if "persistentVolumeClaim" in each]
            self._claims_in_use[namespace] += [each["claimName"] for each in claims]
        return volumes

    def competing_volumes(self, namespace, pod_name):
        """Claims that each match free volumes, so that they need one apiece on the same node."""
        return [
            {"name": f"v{n}", **_mount(self._add_claim(namespace, f"{pod_name}-v{n}", "static"))}
            for n in range(self._dice.pick(2, 2, 3))
        ]

    def _bound_claim(self, namespace, name):
        modes = [self._dice.pick("ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")]
        claim = self._add_claim(namespace, name, "dynamic", accessModes=modes)
        volume = self._add_volume("dynamic", "Bound", accessModes=modes, claimRef=_reference(claim))
        self._restrict_to_topology(volume)
        _bind(claim, volume["metadata"]["name"])
        return _mount(claim)

    def _shared_claim(self, namespace, name):
        if not self._claims_in_use[namespace]:
            return self._bound_claim(namespace, name)
        return {"persistentVolumeClaim": {"claimName": self._dice.choice(self._claims_in_use[namespace])}}

    def _waiting_claim(self, namespace, name):
        dice = self._dice
        storage_class = dice.pick("static", "static", "dynamic", "zonal", "metered", "metered")
        claim = self._add_claim(
            namespace,
            name,
            storage_class,
            **dice.maybe(0.15, accessModes=dice.pick(["ReadWriteMany"], ["ReadWriteOnce", "ReadOnlyMany"])),
            **dice.maybe(0.1, volumeMode="Block"),
            **dice.maybe(0.15, selector={"matchLabels": {"speed": dice.pick("fast", "slow")}}),
        )
        if dice.chance(0.12):
            claim["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": dice.choice(self._node_names)}
        elif dice.chance(0.12):
            reserved = self._add_volume(storage_class, "Available", claimRef=_reference(claim))
            reserved["spec"]["nodeAffinity"] = self._affinity()
        return _mount(claim)

    def _broken_claim(self, namespace, name):
        fault = self._dice.pick("missing", "lost", "deleting", "immediate", "classless", "prebound", "no volume")
        if fault == "missing":
            return {"persistentVolumeClaim": {"claimName": name}}
        classes = {"immediate": "immediate", "classless": self._dice.pick("", "gone")}
        claim = self._add_claim(namespace, name, classes.get(fault, "dynamic"))
        if fault in ("lost", "no volume"):
            _bind(claim, "gone", "Lost" if fault == "lost" else "Bound")
        elif fault == "deleting":
            claim["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
        elif fault == "prebound":
            claim["spec"]["volumeName"] = self._add_volume("immediate", "Available")["metadata"]["name"]
        return _mount(claim)

    def _ephemeral(self, namespace, name):
        self._dice.pick(self._bound_claim, self._waiting_claim)(namespace, name)
        claim = next(each for each in reversed(self.objects) if each["kind"] == "PersistentVolumeClaim")
        owner = {"apiVersion": "v1", "kind": "Pod", "name": name.rpartition("-")[0], "controller": True}
        claim["metadata"]["ownerReferences"] = [owner]
        return _EPHEMERAL

    def _broken_ephemeral(self, namespace, name):
        """Its claim is either missing or not the pod's own."""
        if self._dice.chance(0.5):
            self._add_claim(namespace, name, "dynamic")
        return _EPHEMERAL

    def _inline_disk(self, _namespace, _name):
        dice = self._dice
        disk, read_only = dice.pick("one", "two"), dice.maybe(0.4, readOnly=True)
        monitors = dice.some(["127.0.0.1:6789", "127.0.0.2:6789"])
        iqn = f"iqn.2020-01.com.example:{disk}"
        return dice.pick(
            {"gcePersistentDisk": {"pdName": disk, **read_only}},
            {"awsElasticBlockStore": {"volumeID": f"vol-{disk}", **read_only}},
            {"iscsi": {"targetPortal": "127.0.0.1:3260", "iqn": iqn, "lun": dice.pick(0, 1), **read_only}},
            {"rbd": {"monitors": monitors, "image": disk, **dice.maybe(0.2, pool="other"), **read_only}},
            dice.pick({"emptyDir": {}}, {"csi": {"driver": _DISK}}),
        )

    def _add(self, *args, **fields):
        self.objects.append(manifest(*args, **fields))
        return self.objects[-1]

    def _add_claim(self, namespace, name, storage_class, **spec):
        defaults = {
            "storageClassName": storage_class,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": self._dice.pick("1Gi", "1Gi", "5G", "10Gi", "40Gi")}},
        }
        return self._add("v1", "PersistentVolumeClaim", name, {"namespace": namespace}, spec=defaults | spec)

    def _add_volume(self, storage_class, phase, **spec):
        serial = next(self._serial)
        source = {"csi": {"driver": self._dice.pick(_DISK, _DISK, _METERED), "volumeHandle": f"handle-{serial}"}}
        if self._dice.chance(0.1):
            source = {"awsElasticBlockStore": {"volumeID": f"vol-{serial}"}}
        defaults = {
            "storageClassName": storage_class,
            "accessModes": ["ReadWriteOnce"],
            # No two are the same size: the scheduler takes the smallest that will do, and breaks ties at random.
            "capacity": {"storage": f"{self._dice.pick(2, 8, 20, 50) * 1024**2 + serial}Ki"},
        }
        return self._add(
            "v1", "PersistentVolume", f"pv-{serial}", spec=defaults | source | spec, status={"phase": phase}
        )

    def _add_free_volume(self):
        dice = self._dice
        volume = self._add_volume(
            dice.pick("static", "static", "static", "static", "zonal"),
            "Available" if dice.chance(0.9) else "Released",
            nodeAffinity=self._affinity(zonal_odds=0.15),
            **dice.maybe(0.25, accessModes=["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]),
            **dice.maybe(0.12, volumeMode="Block"),
            **dice.maybe(0.08, claimRef={"namespace": "lab", "name": "someone-else"}),
        )
        volume["metadata"] |= dice.maybe(0.6, labels={"speed": dice.pick("fast", "slow")})
        volume["metadata"] |= dice.maybe(0.05, deletionTimestamp="2025-01-01T00:00:00Z")

    def _restrict_to_topology(self, volume):
        dice = self._dice
        if dice.chance(0.45):
            volume["spec"]["nodeAffinity"] = self._affinity()
        if dice.chance(0.3):
            labels = {dice.pick(ZONE, ZONE, BETA_ZONE): "__".join(dice.some([*ZONES, "d"]))}
            volume["metadata"]["labels"] = labels | ({REGION: dice.pick("north", "south")} if dice.chance(0.3) else {})

    def _affinity(self, zonal_odds=0.6):
        dice = self._dice
        if dice.chance(0.15):
            term = node_term(dice, self._node_names)
        elif dice.chance(zonal_odds):
            term = {"matchExpressions": [requirement(ZONE, "In", dice.some(ZONES))]}
        else:
            term = {"matchExpressions": [requirement(HOSTNAME, "In", dice.some(self._node_names))]}
        return {"required": {"nodeSelectorTerms": [term]}}

    def _add_classes(self):
        for name, provisioner in _PROVISIONERS.items():
            mode = "Immediate" if name == "immediate" else "WaitForFirstConsumer"
            added = self._add(_STORAGE_API, "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)
            if name == "zonal":
                added["allowedTopologies"] = [
                    {"matchLabelExpressions": [{"key": ZONE, "values": self._dice.some(ZONES)}]},
                    {"matchLabelExpressions": [{"key": "rack", "values": ["r1"]}, {"key": "disk", "values": ["ssd"]}]},
                ]
        for driver in (_DISK, _METERED):
            self._add(_STORAGE_API, "CSIDriver", driver, spec={"storageCapacity": driver == _METERED})

    def _add_capacities(self):
        dice = self._dice
        topologies = [{ZONE: zone} for zone in ZONES] + [{HOSTNAME: name} for name in dice.some(self._node_names, 4)]
        for number, labels in enumerate(topologies):
            self._add(
                _STORAGE_API,
                "CSIStorageCapacity",
                f"capacity-{number}",
                {"namespace": "lab"},
                storageClassName="metered" if dice.chance(0.9) else "dynamic",
                **dice.maybe(0.9, nodeTopology={"matchLabels": labels}),
                **dice.maybe(0.9, capacity=dice.pick("0", "5G", "10Gi", "20Gi")),
                **dice.maybe(0.3, maximumVolumeSize=dice.pick("1Gi", "30Gi")),
            )

    def _add_attach_limits(self, node_name):
        dice = self._dice
        if dice.chance(0.8):
            drivers = [
                {
                    "name": driver,
                    "nodeID": node_name,
                    **dice.maybe(0.8, allocatable={"count": dice.pick(0, 1, 1, 2, 3, 25)}),
                }
                for driver in (_DISK, _METERED, _EBS)
                if dice.chance(0.7)
            ]
            self._add(_STORAGE_API, "CSINode", node_name, spec={"drivers": drivers})
        if dice.chance(0.3):
            leftover = self._add_volume("dynamic", "Released")
            source = {"persistentVolumeName": leftover["metadata"]["name"]}
            attacher = leftover["spec"].get("csi", {}).get("driver", _EBS)
            spec = {"attacher": attacher, "nodeName": node_name, "source": source}
            self._add(_STORAGE_API, "VolumeAttachment", f"leftover-{node_name}", spec=spec)


def _bind(claim, volume_name, phase="Bound"):
    claim["metadata"]["annotations"] = _BIND_COMPLETED
    claim["spec"]["volumeName"] = volume_name
    claim["status"] = {"phase": phase}


def _reference(claim):
    return {"namespace": claim["metadata"]["namespace"], "name": claim["metadata"]["name"]}


def _mount(claim):
    return {"persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
