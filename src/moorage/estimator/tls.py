"""Reading certificate files, for both sides. gRPC takes PEM bytes unchecked and fails later without naming a file."""

import base64
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

# How such a public key begins in a certificate (RFC 8410, RFC 5480). The ssl module cannot tell a key's type.
_UNUSABLE_KEYS = {
    "Ed25519": bytes.fromhex("302a 3005 06032b6570 032100"),
    "Ed448": bytes.fromhex("3043 3005 06032b6571 033a00"),
    "P-521": bytes.fromhex("3010 06072a8648ce3d0201 06052b81040023"),
}


class UnusableFiles(ValueError):
    """A certificate, key or CA file is missing or wrong."""


@dataclass(frozen=True)
class Pems:
    ca: bytes | None = None
    certificate: bytes | None = None
    key: bytes | None = None


@dataclass(frozen=True)
class Files:
    """Paths, empty where not given. `ca` checks the peer; `certificate` and `key` are one's own."""

    ca: str = ""
    certificate: str = ""
    key: str = ""

    def read(self) -> Pems:
        """The files as they are now, unchecked."""
        return Pems(_read(self.ca), _read(self.certificate), _read(self.key))

    def load(self, *, for_grpc: bool = True) -> Pems:
        """The files as they are now, checked to be what they should be and to belong together."""
        pems = self.read()
        self.client_context()
        if self.read() != pems:
            raise UnusableFiles("the certificate files changed while they were being read")
        leaf = re.search(rb"-BEGIN CERTIFICATE-+([^-]*)", pems.certificate or b"")
        if for_grpc and leaf and (fault := key_fault(base64.b64decode(leaf[1]))):
            raise UnusableFiles(f"{self.certificate} {fault}")
        return pems

    def client_context(self) -> ssl.SSLContext:
        """A context that offers the certificate, if any, and checks the server only if there is a CA."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["h2"])
        if self.ca:
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            try:
                context.load_verify_locations(self.ca)
            except OSError as error:
                raise UnusableFiles(f"{self.ca} does not hold a CA certificate in PEM form") from error
        else:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        if self.certificate:
            try:
                context.load_cert_chain(self.certificate, self.key, password=self._refuse_password)
            except OSError as error:
                if getattr(error, "reason", None) in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                    raise UnusableFiles(f"{self.key} is not the key of {self.certificate}") from error
                pair = f"{self.certificate} and {self.key}"
                raise UnusableFiles(f"{pair} are not a certificate and its key in PEM form ({error})") from error
        return context

    def _refuse_password(self) -> bytes:
        raise UnusableFiles(f"{self.key} is encrypted; give a key without a password")


def key_fault(der: bytes) -> str | None:
    """Why gRPC cannot shake hands with the holder of this certificate, if its key is the reason."""
    kind = next((kind for kind, start in _UNUSABLE_KEYS.items() if start in der), None)
    return kind and f"has a key of type {kind}, which gRPC cannot use; issue it again with an RSA, P-256 or P-384 key"


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf") if path else None
    except OSError as error:
        raise UnusableFiles(f"cannot read {path}: {error.strerror}") from error
