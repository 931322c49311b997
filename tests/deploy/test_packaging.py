"""The unit, image, Compose file and StatefulSet, as far as they can be checked with no engine."""

import json
import os
import re
import shutil
import sys
import tomllib
import zipfile
from contextlib import ExitStack
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from exod_protocol import Client, Unreachable
from tests.daemon.harness import Daemon
from tests.deploy.tools import DEPLOY, NODE_MODULES, ROOT, attempt, run

BIN = Path(sys.executable).parent
ENVIRONMENT = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
RESOURCES = list(yaml.safe_load_all((DEPLOY / "kubernetes" / "exod.yaml").read_text()))


def test_systemd_accepts_the_unit_and_rates_it_as_confined(tmp_path):
    text = (DEPLOY / "systemd" / "exod.service").read_text().replace("/opt/exod/bin", str(BIN))
    unit, verify = tmp_path / "exod.service", ["systemd-analyze", "verify", "--recursive-errors=no"]
    unit.write_text(text)
    run(*verify, unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)
    unit.write_text(text.replace("ProtectHome", "ProtectHomes"))
    assert attempt(*verify, unit).returncode != 0


def test_the_dockerfile_is_valid_and_what_it_copies_builds_the_whole_package(tmp_path):
    assert run(NODE_MODULES / ".bin" / "dockerfile-utils", "lint", DEPLOY / "Dockerfile") == ""
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE) == ["10001:10001"]
    admitted = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for source in " ".join(re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.MULTILINE)).split():
        assert f"!{source}" in admitted
        (tmp_path / source).parent.mkdir(exist_ok=True)
        (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(
            ROOT / source, tmp_path / source
        )
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ".", cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    packages = (ROOT / "exod", ROOT / "sims" / "exod_sims", ROOT / "protocol" / "exod_protocol")
    modules = {
        module.relative_to(package.parent).as_posix()
        for package in packages
        for module in package.rglob("*.py")
    }
    assert {name for name in packed if name.endswith(".py")} == modules


@pytest.fixture(scope="module")
def services():
    plugin = shutil.which("docker") and attempt("docker", "compose", "version").returncode == 0
    compose = ["docker", "compose"] if plugin else ["docker-compose"]
    text = run(*compose, "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    return json.loads(text[text.index("{") :])["services"]


def test_compose_publishes_on_loopback_mounts_what_exists_and_holds_no_secret(services):
    assert set(services) == {"first-run", "exod", "sim", "prometheus", "grafana"}
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind")
        for name, value in service.get("environment", {}).items():
            assert not re.search("PASSWORD|KEY", name) or value.startswith("/keys/")


def test_grafana_does_not_update_its_plugins_on_a_read_only_root(services):
    assert services["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_AUTO_UPDATE"] == "false"


def first_run(folder):
    run("sh", DEPLOY / "first-run.sh", folder, env=ENVIRONMENT)
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_first_run_makes_new_private_secrets_once(tmp_path):
    made = first_run(tmp_path / "keys")
    assert len(made) == 6
    assert not any(path.stat().st_mode & 0o007 for path in made)
    assert first_run(tmp_path / "keys") == made
    assert not set(first_run(tmp_path / "others").values()) & set(made.values())


def container(folder, root, arguments):
    """The daemon with a container's arguments, its files under `root` and its ports on loopback."""
    config = root / "container.toml"
    config.write_text((DEPLOY / "container.toml").read_text().replace("/keys/", f"{root}/keys/"))
    assert arguments[0] == "serve"
    return Daemon(folder, *(word.replace("/etc/exod", str(root)) for word in arguments[1:]))


def test_the_compose_simulator_is_admitted_and_a_client_without_keys_is_not(tmp_path, services):
    first_run(tmp_path / "keys")
    arguments = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    sim = services["sim"]
    with container(tmp_path, tmp_path, arguments) as daemon:
        own = {k: v.replace("/keys/", f"{tmp_path}/keys/") for k, v in sim["environment"].items()}
        environment = ENVIRONMENT | own | {"EXOD_CONNECT": daemon.endpoint}
        assert "20 steps" in run("exod", *sim["command"], "--steps", 20, env=environment)
        assert daemon.get(re.search(r"9570(/\w+)", DOCKERFILE)[1]) == "ok\n"
        with pytest.raises(Unreachable):
            daemon.client(connect_timeout=1, timeout=1).ping()


@pytest.mark.parametrize("version", ["1.28", "1.34"])
def test_kubernetes_schema_accepts_each_resource_and_not_a_misspelt_one(version):
    for resource in RESOURCES:
        kubernetes_validate.validate(resource, version, strict=True)
    misspelt = json.loads(json.dumps(RESOURCES[0]).replace("livenessProbe", "livenesProbe"))
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, version, strict=True)


def mount_secret(pod, keys, root):
    """Lay the keys out as the pod's Secret volume would."""
    [secret] = [volume["secret"] for volume in pod["volumes"] if volume["name"] == "keys"]
    [mount] = [m["mountPath"] for m in pod["containers"][0]["volumeMounts"] if m["name"] == "keys"]
    for item in secret["items"]:
        link = root / mount.lstrip("/") / item["path"]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(next((keys / "server").rglob(item["key"])))
        link.chmod(secret["defaultMode"])


def test_the_statefulsets_pods_form_a_fleet_and_answer_their_probes(tmp_path):
    spec, keys = RESOURCES[0]["spec"], tmp_path / "made"
    [pod] = spec["template"]["spec"]["containers"]
    first_run(keys)
    mount_secret(spec["template"]["spec"], keys, tmp_path)
    with ExitStack() as stack:
        shards = []
        for index in range(spec["replicas"]):
            arguments = [word.replace("$(POD_INDEX)", str(index)) for word in pod["args"]]
            shards.append(
                stack.enter_context(container(tmp_path / str(index), tmp_path, arguments))
            )
        client = Client(
            [shard.endpoint for shard in shards],
            server_key=keys / "client" / "server.key",
            client_key=keys / "client" / "client.key_secret",
        )
        stack.enter_context(client).open_many([f"cell-{n}" for n in range(12)], 1, [0, 1])
        held = [s.value for shard in shards for s in shard.samples() if s.name == "exod_streams"]
        assert sum(held) == 12 and min(held) > 0
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert shards[0].get(pod[probe]["httpGet"]["path"]) == "ok\n"


def test_the_ports_agree_across_the_files():
    config = tomllib.loads((DEPLOY / "container.toml").read_text())
    ports = [int(config[key].rpartition(":")[2]) for key in ("bind", "publish", "metrics")]
    [pod] = RESOURCES[0]["spec"]["template"]["spec"]["containers"]
    assert [port["containerPort"] for port in pod["ports"]] == ports
    assert [port["port"] for port in RESOURCES[1]["spec"]["ports"]] == ports
    assert f"exod:{ports[2]}" in (DEPLOY / "prometheus" / "prometheus.yml").read_text()
