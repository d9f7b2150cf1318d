"""Each operator as a plain process, under the service account and the RBAC of its own install.

Most of them listen on every address, at a fixed port, which the rig's network namespace makes harmless.
"""

from contextlib import chdir
from functools import partial

from tests.tools.operators import postgres, stand_ins
from tests.tools.rig.objects import read_yaml
from tests.tools.rig.programs import install, run
from tests.tools.rig.supply import supplied
from webhook.sandbox.processes import free_port

_CHEAP_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms256m", "-Xmx2g"]
_STRIMZI_PORT = 8080

_FLINK_LOG = """
rootLogger.level = INFO
rootLogger.appenderRef.console.ref = console
appender.console.name = console
appender.console.type = CONSOLE
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p [%X{resource.namespace}/%X{resource.name}] %m %throwable{short.message}%n
"""


def kubelet(rig):
    rig.stand_ins.enter_context(stand_ins.kubelet(rig.api))


def _java(rig, name, account, arguments, port, env):
    flags = [*_CHEAP_JVM, f"-Djava.io.tmpdir={rig.plane.directory}", "-cp", supplied(name) / "*", *arguments]
    run(rig, supplied("java"), account, flags, port, env, name)


def flink(rig, more_settings=()):
    rig.need("kubelet")
    install(rig, "flink-install.yaml", "flink-operator")
    folder, port = rig.plane.directory / "flink", free_port()
    folder.mkdir()
    settings = {
        "rest.port": rig.stand_ins.enter_context(stand_ins.job_manager(rig.api)),
        "kubernetes.operator.health.probe.port": port,
        "kubernetes.operator.reconcile.interval": "120 s",
        "kubernetes.operator.reconcile.parallelism": 8,
        "kubernetes.operator.observer.progress-check.interval": "5 s",
        "kubernetes.operator.observer.rest-ready.delay": "1 s",
        "kubernetes.operator.rate-limiter.limit": 1000,
        "kubernetes.operator.flink.client.cancel.timeout": "1 s",  # The stand-in cancels no job.
    }
    settings.update(more_settings)
    (folder / "flink-conf.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    (folder / "operator-log.properties").write_text(_FLINK_LOG)
    env = {
        "FLINK_CONF_DIR": str(folder),
        "FLINK_PLUGINS_DIR": str(folder / "plugins"),
        "OPERATOR_NAMESPACE": "flink-operator",
        "OPERATOR_NAME": "flink-kubernetes-operator",
        "POD_NAME": "flink-kubernetes-operator",
        "HOST_IP": "127.0.0.1",
        "POD_IP": "127.0.0.1",
    }
    # With KUBERNETES_SERVICE_HOST unset, it looks for each JobManager on localhost.
    log = f"-Dlog4j.configurationFile={folder / 'operator-log.properties'}"
    main = "org.apache.flink.kubernetes.operator.FlinkOperator"
    _java(rig, "flink", ("flink-operator", "flink-operator"), [log, main], port, env)


def strimzi(rig, gates=""):
    rig.need("kubelet")
    install(rig, "strimzi-install.yaml", "myproject")
    manifests = read_yaml(supplied("strimzi-install.yaml"))
    # As its manual asks, for an operator that watches all namespaces.
    for binding in (each for each in manifests if each["kind"] == "RoleBinding"):
        name = f"{binding['metadata']['name']}-everywhere"
        rig.create(binding | {"kind": "ClusterRoleBinding", "metadata": {"name": name}})
    [pod] = (each["spec"]["template"]["spec"] for each in manifests if each["kind"] == "Deployment")
    env = {each["name"]: each["value"] for each in pod["containers"][0]["env"] if "value" in each} | {
        "STRIMZI_NAMESPACE": "*",
        "STRIMZI_OPERATOR_NAMESPACE": "myproject",
        "STRIMZI_LEADER_ELECTION_ENABLED": "false",
        "STRIMZI_FULL_RECONCILIATION_INTERVAL_MS": "3600000",  # The tests ask for each reconcile.
        "STRIMZI_FEATURE_GATES": gates,
        "STRIMZI_OPERATION_TIMEOUT_MS": "120000",
    }
    account = ("myproject", "strimzi-cluster-operator")
    _java(rig, "strimzi", account, ["io.strimzi.operator.cluster.Main"], _STRIMZI_PORT, env)


def dask(rig):
    rig.need("kubelet")
    install(rig, "dask-install.yaml", "dask-operator")
    port = free_port()
    flags = ["run", "-m", "dask_kubernetes.operator.controller", "--all-namespaces", "--standalone"]
    flags += [f"--liveness=http://127.0.0.1:{port}/healthz"]
    env = {"DASK_KUBERNETES__CONTROLLER__EVENTS__ENABLED": "False"}
    run(rig, supplied("dask/bin/kopf"), ("dask-operator", "dask-kubernetes-operator"), flags, port, env, "dask")


def cert_manager(rig):
    install(rig, "cert-manager-install.yaml", "cert-manager")
    port = free_port()
    flags = [
        f"--kubeconfig={rig.plane.directory / 'cert-manager.kubeconfig'}",
        f"--metrics-listen-address=127.0.0.1:{port}",
        f"--internal-healthz-listen-address=127.0.0.1:{free_port()}",
        "--leader-elect=false",
        "--kube-api-qps=200",
        "--kube-api-burst=300",
        "--enable-certificate-owner-ref",  # Without it a Secret is nobody's child.
    ]
    run(rig, supplied("cert-manager-controller"), ("cert-manager", "cert-manager"), flags, port, name="cert-manager")


def rabbitmq(rig):
    install(rig, "rabbitmq-install.yaml", "rabbitmq-system")
    port = free_port()
    flags = [f"--health-probe-bind-address=127.0.0.1:{port}", "--metrics-bind-address=0"]
    env = {"OPERATOR_NAMESPACE": "rabbitmq-system", "ENABLE_WEBHOOKS": "false"}
    env |= {"DISABLE_DEPRECATED_FEATURES_CHECK": "1", "LEASE_DURATION": "600", "RENEW_DEADLINE": "300"}
    account = ("rabbitmq-system", "rabbitmq-cluster-operator")
    run(rig, supplied("rabbitmq/manager"), account, flags, port, env, "rabbitmq")


def prometheus(rig):
    unused = [f"{plural}.monitoring.coreos.com" for plural in ("prometheusagents", "scrapeconfigs", "thanosrulers")]
    install(rig, "prometheus-operator-install.yaml", "monitoring", without=unused)
    port = free_port()
    flags = [f"--web.listen-address=127.0.0.1:{port}", "--prometheus-config-reloader=example.com/reloader:1"]
    run(rig, supplied("prometheus/operator"), ("default", "prometheus-operator"), flags, port, name="prometheus")


def cnpg(rig):
    rig.need("kubelet")
    install(rig, "cnpg-install.yaml", "cnpg-system")
    folder, port, program = rig.plane.directory / "cnpg", free_port(), supplied("cnpg/manager")
    (folder / "operator").mkdir(parents=True)
    (folder / "operator/manager_amd64").symlink_to(program)
    for name in ("apiserver.crt", "apiserver.key"):
        (folder / name).write_bytes(postgres.identity().pem)
    rig.stand_ins.enter_context(postgres.instances(rig.api, folder / "apiserver.key"))
    env = {
        "OPERATOR_NAMESPACE": "cnpg-system",
        "OPERATOR_IMAGE_NAME": "example.com/cloudnative-pg:1",
        "WEBHOOK_CERT_DIR": str(folder),
        "PLUGIN_SOCKET_DIR": str(folder / "plugins"),
    }
    flags = ["controller", f"--webhook-port={port}", "--metrics-bind-address=0"]
    with chdir(folder):  # It looks there for the program that it gives to its Pods.
        run(rig, program, ("cnpg-system", "cnpg-manager"), flags, port, env, "cnpg")


OPERATOR_STARTERS = {"kubelet": kubelet, "flink": flink, "strimzi": strimzi, "dask": dask, "cert-manager": cert_manager}
OPERATOR_STARTERS |= {"rabbitmq": rabbitmq, "prometheus": prometheus, "cnpg": cnpg}
OPERATOR_STARTERS["strimzi-no-apply"] = partial(strimzi, gates="-ServerSideApplyPhase1")
