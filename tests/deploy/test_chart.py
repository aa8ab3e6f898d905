"""What can be known of the Helm chart with no cluster. The values and the Secret are those of docs/deploying.md."""

import json
import subprocess

import pytest
import yaml

from capgate import __version__, wiring
from capgate.infra.settings import DatabaseSettings, Settings
from tests.docs import pages
from tests.support import needs

CHART = needs.ROOT / "deploy/helm/capgate"
PAGE = pages.read("docs/deploying.md")
VALUES = yaml.safe_load(pages.blocks(PAGE, "yaml")[0].text)
SECRET = dict(line.split("=") for line in pages.blocks(PAGE, "text")[0].text.replace("RANDOM", "x" * 32).splitlines())
SCALING = {"enabled": True, "prometheusUrl": "http://prometheus.internal"}
EVERYTHING = {"worker": {"autoscaling": SCALING}, "podMonitor": {"enabled": True}}


def helm(*arguments, **values):
    command = [needs.program("helm"), *arguments, CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(VALUES | values), capture_output=True, text=True)


def render(**values):
    done = helm("template", "capgate", "--namespace", "agents", **values)
    assert done.returncode == 0, done.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout) if each}


@pytest.fixture(scope="module")
def objects():
    return render(**EVERYTHING)


def template_of(objects, process):
    return objects["Job" if process == "migrate" else "Deployment", f"capgate-{process}"]["spec"]["template"]


def pod_of(objects, process):
    pod = template_of(objects, process)["spec"]
    (container,) = pod["containers"]
    return pod, container


def selected(objects, labels):
    processes = ("serve", "worker", "migrate")
    return [each for each in processes if labels.items() <= template_of(objects, each)["metadata"]["labels"].items()]


def environment_of(objects, container):
    """As the kubelet would build it."""
    secrets, found = {VALUES["existingSecret"]: SECRET}, {}
    for source in container.get("envFrom", ()):
        if "secretRef" in source:
            found |= secrets[source["secretRef"]["name"]]
        else:
            found |= objects["ConfigMap", source["configMapRef"]["name"]]["data"]
    for variable in container.get("env", ()):
        reference = variable["valueFrom"]["secretKeyRef"]
        found[variable["name"]] = secrets[reference["name"]][reference["key"]]
    return found


@pytest.mark.parametrize("values", [{"ingress": {"enabled": False}}, EVERYTHING])
def test_the_chart_passes_the_strict_lint(values):
    done = helm("lint", "--strict", **values)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"existingSecret": ""}, "Set existingSecret to the name of a Secret"),
        ({"image": {}}, "Set image.repository"),
        ({"publicUrl": ""}, "Set publicUrl"),
        ({"publicUrl": "capgate.example.com"}, "publicUrl"),
        ({"pagesDomain": ""}, "Set pagesDomain"),
        ({"serve": {"replicaCount": 3}}, "replicaCount"),
        ({"settings": {"CAPGATE_SECRET_KEY": "x"}}, "Put CAPGATE_SECRET_KEY in the Secret"),
        ({"settings": {"CAPGATE_SHUTDOWN_SECONDS": 900}}, "The chart sets CAPGATE_SHUTDOWN_SECONDS itself"),
        ({"worker": {"autoscaling": {"enabled": True}}}, "Set worker.autoscaling.prometheusUrl"),
        ({"worker": {"autoscaling": SCALING | {"maxReplicas": 1}}}, "must not be above maxReplicas"),
    ],
)
def test_a_missing_or_wrong_value_is_named(values, complaint):
    done = helm("template", "capgate", **values)
    assert done.returncode != 0
    assert complaint in done.stderr


@pytest.mark.parametrize("process", ["serve", "worker"])
def test_each_process_gets_settings_that_load(process, monkeypatch, tmp_path):
    config = '# "Ours" – 模型\n'
    more = {"CAPGATE_MAX_JSON_BYTES": 20_000_000, "CAPGATE_SANDBOX": True}
    objects = render(settings=VALUES["settings"] | more, config=config, shutdownSeconds=600)
    pod, container = pod_of(objects, process)
    environment = environment_of(objects, container)

    volumes = {each["name"]: each for each in pod["volumes"]}
    files = {
        f"{mount['mountPath']}/{name}": text
        for mount in container["volumeMounts"]
        if (source := volumes[mount["name"]].get("configMap"))
        for name, text in objects["ConfigMap", source["name"]]["data"].items()
    }
    assert files == {environment["CAPGATE_CONFIG"]: config}
    (tmp_path / "capgate.toml").write_text(config)
    monkeypatch.setattr("os.environ", environment | {"CAPGATE_CONFIG": str(tmp_path / "capgate.toml")})
    settings = Settings.load()
    wiring.load_config(settings)

    assert {name.removeprefix("CAPGATE_").lower() for name in environment} <= set(Settings.model_fields)
    assert (settings.public_url, settings.max_json_bytes, settings.sandbox) == (VALUES["publicUrl"], 20_000_000, True)
    assert settings.worker_port == container["ports"][0]["containerPort"]
    drain = int(container["lifecycle"]["preStop"]["exec"]["command"][1]) if process == "serve" else 0
    assert pod["terminationGracePeriodSeconds"] > drain + settings.shutdown_seconds >= 600


def test_the_migration_needs_nothing_that_a_first_install_has_yet_to_make(objects, monkeypatch):
    assert objects["Job", "capgate-migrate"]["metadata"]["annotations"]["helm.sh/hook"] == "pre-install,pre-upgrade"
    pod, container = pod_of(objects, "migrate")
    assert "serviceAccountName" not in pod
    assert all("emptyDir" in volume for volume in pod["volumes"])
    monkeypatch.setattr("os.environ", environment_of({}, container))
    assert DatabaseSettings.load().database_url.get_secret_value() == SECRET["CAPGATE_DATABASE_URL"]


@pytest.mark.parametrize("process", ["serve", "worker", "migrate"])
def test_each_pod_runs_this_version_as_the_images_user_on_a_read_only_root(objects, process):
    pod, container = pod_of(objects, process)
    assert (container["args"][0], container["image"].rpartition(":")[2]) == (process, __version__)
    assert f"\nUSER {pod['securityContext']['runAsUser']}\n" in pages.read("deploy/Dockerfile")
    assert container["securityContext"]["readOnlyRootFilesystem"]
    writable = {mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")}
    assert writable == ({"/tmp"} if process == "migrate" else {"/tmp", "/home/capgate"})


@pytest.mark.parametrize(("process", "ready"), [("serve", "/readyz?only=postgres"), ("worker", "/readyz")])
def test_each_process_is_probed_and_has_its_own_disruption_budget(objects, process, ready):
    _, container = pod_of(objects, process)
    paths = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "liveness", "readiness")]
    assert paths == ["/healthz", "/healthz", ready]
    for kind in ("Deployment", "PodDisruptionBudget"):
        assert selected(objects, objects[kind, f"capgate-{process}"]["spec"]["selector"]["matchLabels"]) == [process]


def test_the_api_and_every_site_reach_serve_alone(objects):
    ingress, hosts = objects["Ingress", "capgate"]["spec"], ["capgate.example.com", "*.pages.example.net"]
    assert [rule["host"] for rule in ingress["rules"]] == [each["hosts"][0] for each in ingress["tls"]] == hosts
    for rule in ingress["rules"]:
        service = objects["Service", rule["http"]["paths"][0]["backend"]["service"]["name"]]
        assert selected(objects, service["spec"]["selector"]) == ["serve"]


def test_keda_scales_the_workers_on_the_queue_and_an_upgrade_leaves_their_number_alone(objects):
    scaled = objects["ScaledObject", "capgate-worker"]["spec"]
    assert 'capgate_queue_depth{namespace="agents"}' in scaled["triggers"][0]["metadata"]["query"]
    assert "replicas" not in objects["Deployment", scaled["scaleTargetRef"]["name"]]["spec"]


def test_by_default_no_operator_is_needed_and_no_secret_is_made():
    objects = render()
    assert not {kind for kind, _ in objects} & {"ScaledObject", "PodMonitor", "Secret"}
    assert objects["Deployment", "capgate-worker"]["spec"]["replicas"] == 2


def test_a_changed_setting_replaces_the_pods(objects):
    changed = render(**EVERYTHING, config="# new")
    assert template_of(changed, "worker") != template_of(objects, "worker")


def test_the_home_can_be_a_claim():
    claim = {"persistentVolumeClaim": {"claimName": "models"}}
    pod, _ = pod_of(render(volumes={"home": claim}), "worker")
    assert {"name": "home", **claim} in pod["volumes"]
