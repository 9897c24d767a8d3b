#!/usr/bin/env python3
"""An extender that keeps new workloads off regions with dirty power, and prefers the cleanest.

It needs only Python's standard library:

    python3 extender.py --port 8888
    moorage plan -f ../fleet -f ../workloads --config scheduler.yaml
"""

import argparse
import http.server
import json
import ssl

# Invented figures, in grams of CO2 per kWh. A real extender would fetch them, in the background.
INTENSITY = {"eu-north": 30, "eu-west": 220, "us-west": 260, "us-east": 410}
UNKNOWN = 300
LIMIT = 400


def intensity(cluster):
    return INTENSITY.get(cluster["spec"]["region"], UNKNOWN)


def filter_clusters(binding, clusters):
    present = {target["name"] for target in binding["spec"]["clusters"]}
    dirty = {cluster["metadata"]["name"] for cluster in clusters if intensity(cluster) > LIMIT}
    return {"refused": dict.fromkeys(sorted(dirty - present), "cluster(s) ran on dirty power"), "keepTargets": True}


def score_clusters(binding, clusters):
    return {"scores": {each["metadata"]["name"]: max(0, 100 - 100 * intensity(each) / LIMIT) for each in clusters}}


ROUTES = {"/filter": filter_clusters, "/score": score_clusters}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path not in ROUTES:
            return self.reply(404, {"error": f"the paths are {', '.join(ROUTES)}"})
        try:
            request = json.loads(body)
            if request["apiVersion"] != "moorage/v1alpha1":
                return self.reply(400, {"error": "only moorage/v1alpha1 is served"})
            answer = ROUTES[self.path](request["binding"], request["clusters"])
        except (ValueError, KeyError, TypeError) as error:
            return self.reply(400, {"error": f"the request is not valid: {error!r}"})
        return self.reply(200, answer)

    def reply(self, status, answer):
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(http.server.ThreadingHTTPServer):
    # The scheduler asks about up to 64 bindings at once.
    request_queue_size = 128


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--address", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8888)
    parser.add_argument("--cert", help="serve HTTPS with this certificate")
    parser.add_argument("--key", help="its key")
    parser.add_argument("--client-ca", help="require a client certificate that this CA signed")
    flags = parser.parse_args()
    if (flags.key or flags.client_ca) and not flags.cert:
        parser.error("--key and --client-ca need --cert")
    server = Server((flags.address, flags.port), Handler)
    if flags.cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(flags.cert, flags.key)
        if flags.client_ca:
            context.load_verify_locations(flags.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    print(f"Listening on port {server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
