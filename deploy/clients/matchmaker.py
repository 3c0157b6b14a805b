"""A small matchmaker: leases a public UDP port for a game server, holds it while the match lasts, and gives it back.

On Debian it needs python3-grpcio, python3-protobuf, protobuf-compiler, protobuf-compiler-grpc and libprotobuf-dev.
Make the client's code once, in this folder, with protoc 3.15 or later:
    protoc -I ../../proto --python_out=. --grpc_out=. --plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin fleetport/ports/v1/ports.proto
Usage: python3 matchmaker.py ALLOCATOR_ADDRESS POOL MATCH SERVER_IP SERVER_PORT
The match starts with the first line on standard input, and ends when that input does.
"""

import sys
import threading
import time
import uuid

import grpc
from fleetport.ports.v1 import ports_pb2 as ports
from fleetport.ports.v1 import ports_pb2_grpc

# If this program dies, its port is freed after this long.
LEASE_SECONDS = 6
PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.ABORTED)


def call(method, request):
    """Every call is safe to repeat, so this repeats it for as long as the allocator is away."""
    while True:
        try:
            return method(request, timeout=LEASE_SECONDS / 2, wait_for_ready=True)
        except grpc.RpcError as error:
            if error.code() not in PASSING:
                raise
            time.sleep(0.2)


def wait_until_ready(allocator, binding):
    """Follows one binding. A watch that breaks goes on from its last token."""
    request = ports.WatchBindingsRequest(namespace=binding.namespace, name=binding.name)
    while True:
        try:
            for event in allocator.WatchBindings(request, wait_for_ready=True):
                request.resume_token = event.resume_token or request.resume_token
                if event.binding.uid != binding.uid:
                    continue
                if event.type == ports.EVENT_TYPE_DELETED:
                    sys.exit("The port was released before it was ready.")
                if event.binding.state == ports.BINDING_STATE_READY:
                    return event.binding
        except grpc.RpcError as error:
            if error.code() not in PASSING:
                raise
            time.sleep(0.2)


def keep_renewing(allocator, own, is_over):
    """RenewBinding never makes a binding, so a late heartbeat does no harm."""
    while not is_over.wait(LEASE_SECONDS / 3):
        try:
            call(allocator.RenewBinding, ports.RenewBindingRequest(**own))
        except grpc.RpcError as error:
            print("The match has lost its port:", error.details(), file=sys.stderr)
            return


def main(address, pool, match, server_ip, server_port):
    allocator = ports_pb2_grpc.PortAllocatorServiceStub(grpc.insecure_channel(address))
    request = ports.AllocateRequest(
        name=match,
        owner=str(uuid.uuid4()),
        ports=[ports.PortRequest(pool=pool, protocol=ports.PROTOCOL_UDP, target_port=int(server_port))],
        target_address=server_ip,
        labels={"phase": "lobby"},
        ttl={"seconds": LEASE_SECONDS},
    )
    binding = call(allocator.Allocate, request)
    # With the uid, no later call can hit another match that has the same name.
    own = {"namespace": binding.namespace, "name": binding.name, "uid": binding.uid}
    is_over = threading.Event()
    threading.Thread(target=keep_renewing, args=(allocator, own, is_over), daemon=True).start()

    port = wait_until_ready(allocator, binding).ports[0]
    print(f"Players join {port.addresses[0]}:{port.start_port}", flush=True)
    if sys.stdin.readline():
        start = ports.UpdateBindingRequest(labels={"phase": "playing"}, sessions=ports.SESSIONS_CLOSED, **own)
        call(allocator.UpdateBinding, start)
        print("The match has started, and takes no more players.", flush=True)
        sys.stdin.read()
    is_over.set()
    call(allocator.Release, ports.ReleaseRequest(**own))
    print("The match is over.")


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except grpc.RpcError as error:
        sys.exit(error.details())
