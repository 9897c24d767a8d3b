"""A stand-in for every member's estimator, given a loopback port and seconds to wait. 10,000 replicas always fit."""

import asyncio
import sys

import grpc

from moorage.estimator.wire import SERVICE, estimator_pb2


async def serve(port, seconds):
    reply = estimator_pb2.Answer(count=10_000).SerializeToString()

    async def answer(_request, _context):
        if seconds:
            await asyncio.sleep(seconds)
        return reply

    server = grpc.aio.server(options=[("grpc.server.max_pending_requests", 100_000)])
    methods = {"MaxAvailableReplicas": grpc.unary_unary_rpc_method_handler(answer)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE, methods)])
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1], float(sys.argv[2])))
