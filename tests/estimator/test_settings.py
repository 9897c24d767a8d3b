import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519

from moorage import errors
from moorage.cli import main
from moorage.cli.flags import parser
from moorage.cli.groups.estimator_client import EstimatorClient, OptionalEstimatorClient
from moorage.estimator import tls
from moorage.estimator.client import fleet_estimator
from moorage.estimator.client.link import Call
from moorage.estimator.server import listener
from moorage.estimator.wire import estimator_pb2 as pb
from tests.support.estimators import Certificates


@pytest.mark.parametrize(
    ("flag", "fault"),
    [
        ("--cluster-name=", "--cluster-name is required"),
        ("--all-members", "exclude each other"),
        ("--cluster-selector=a=b", "need --all-members"),
        ("--max-member-objects=5", "need --all-members"),
        ("--server-port=65536", "between 0 and 65535"),
        ("--bind-address=:10352", "the port goes in --server-port"),
        ("--grpc-auth-cert-file=a", "must be given together"),
        ("--grpc-auth-key-file=a", "must be given together"),
        ("--grpc-client-ca-file=a", "needs --grpc-auth-cert-file"),
    ],
)
def test_the_estimator_refuses_wrong_and_half_given_flags(flag, fault):
    with pytest.raises(errors.UsageError, match=fault):
        main.load("estimator").parse(["--cluster-name=east", flag])


def test_the_estimator_has_karmadas_defaults():
    settings = main.load("estimator").parse(["--cluster-name=east", "--parallelism=16"])
    assert (settings.server_port, settings.api.kube_api_qps, settings.api.kube_api_burst) == (10352, 20, 30)
    assert settings.endpoints.health_probe_bind_address == ":10351"


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        (["port=-1"], "between 0 and 65535"),
        (["timeout=-1s"], "must not be negative"),
        (["ca-file=a", "cert-file=b"], "must be given together"),
        (["ca-file=a", "key-file=b"], "must be given together"),
        (["cert-file=a", "key-file=b"], "would be called in plain text"),
    ],
)
def test_clients_refuse_wrong_and_half_given_flags(flags, fault):
    with pytest.raises(errors.UsageError, match=fault):
        parser.parse(EstimatorClient, [f"--scheduler-estimator-{flag}" for flag in flags])


@pytest.mark.parametrize("address", ["fleet", ":10352", "fleet:0", "fleet:70000", "https://fleet:10352", "0"])
def test_a_fleet_estimators_address_needs_a_host_and_a_port(address):
    with pytest.raises(errors.UsageError, match="is not an address such as"):
        parser.parse(EstimatorClient, [f"--fleet-estimators=[::1]:10352,{address}"])


def test_a_question_about_very_many_is_split_into_calls_that_grpc_takes():
    names = [f"c{n}" for n in range(2500)]

    made = list(fleet_estimator.calls(Call("Method", b""), names, dict.fromkeys(names[:4], b"x" * 400_000)))

    assert [len(clusters) for clusters, _ in made] == [2, 1000, 1000, 498]
    assert [name for _, call in made for name in pb.FleetRequest.FromString(call.request).clusters] == names


def test_tls_flags_do_not_stop_a_scheduler_that_asks_no_estimator():
    assert not parser.parse(OptionalEstimatorClient, ["--scheduler-estimator-cert-file=a"]).in_use()


def test_each_unusable_file_is_named(tmp_path):
    ca = Certificates(tmp_path)
    (certificate, key), (_, other_key) = ca.issue(), ca.issue()
    plain = serialization.load_pem_private_key(ca.ca.private_key_pem.bytes(), None)
    locked, empty = tmp_path / "locked.key", tmp_path / "empty"
    encryption = serialization.BestAvailableEncryption(b"secret")
    locked.write_bytes(plain.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption))
    empty.touch()
    for files, fault in {
        tls.Files(str(tmp_path / "absent")): "cannot read .*absent: No such file",
        tls.Files(str(empty)): "empty does not hold a CA certificate",
        tls.Files("", certificate, other_key): f"{other_key} is not the key of {certificate}",
        tls.Files("", key, certificate): "are not a certificate and its key",
        tls.Files("", certificate, str(locked)): "locked.key is encrypted",
    }.items():
        with pytest.raises(tls.UnusableFiles, match=fault):
            files.load()


@pytest.mark.parametrize(
    ("kind", "generate"),
    [
        ("Ed25519", ed25519.Ed25519PrivateKey.generate),
        ("Ed448", ed448.Ed448PrivateKey.generate),
        ("P-521", lambda: ec.generate_private_key(ec.SECP521R1())),
    ],
)
def test_keys_that_grpc_cannot_use_are_refused_on_both_sides(tmp_path, kind, generate):
    ca = Certificates(tmp_path)
    certificate, key = ca.issue_for(generate())
    fault = f"{certificate} has a key of type {kind}, which gRPC cannot use"

    with pytest.raises(tls.UnusableFiles, match=fault):
        listener.Certificates(tls.Files("", certificate, key))
    files = {"ca": ca.ca_file, "cert": certificate, "key": key}
    client = parser.parse(
        EstimatorClient, [f"--scheduler-estimator-{name}-file={path}" for name, path in files.items()]
    )
    with pytest.raises(errors.UsageError, match=fault):
        client.client(None, None)


def test_only_the_first_certificate_of_a_chain_needs_a_key_that_grpc_can_use(tmp_path):
    ca = Certificates(tmp_path)
    certificate, key = ca.issue()
    issuer, _ = ca.issue_for(ec.generate_private_key(ec.SECP521R1()))
    chain = Path(certificate).read_bytes() + Path(issuer).read_bytes()
    Path(certificate).write_bytes(chain)
    assert tls.Files("", certificate, key).load().certificate == chain


def test_declaring_the_flags_does_not_import_grpc():
    modules = "moorage.cli.commands.estimator, moorage.cli.groups.estimator_client"
    code = f"import sys, {modules}; sys.exit('grpc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
