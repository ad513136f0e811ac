"""A broker, a registry node and the processors as children of one process, started and stopped in order."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from ipaddress import ip_network

import httpx

from registry.dev.broker import Broker
from registry.dev.children import Child
from registry.dev.ports import LOOPBACK, require_free_port
from registry.errors import SetupError
from registry.kafka import Kafka
from registry.settings import Settings

START_TIMEOUT_S = 120
PROCESSORS_READY = ("The validator is ready", "Raising alerts")


@dataclass(frozen=True)
class Stack:
    url: str
    kafka: Kafka
    children: dict[str, Child]

    def check(self) -> None:
        """Raises if any part has ended."""
        for name, child in self.children.items():
            if child.poll() is not None:
                last_words = child.log_tail(1).removeprefix("error: ")
                raise SetupError(f"The {name} has ended: {last_words}", f"Its log is {child.log_path}.")

    def wait_for(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                logs = ", ".join(str(child.log_path) for child in self.children.values())
                raise SetupError(f"Waited {START_TIMEOUT_S} s for {what}.", f"See {logs}.")
            time.sleep(0.05)

    def watch(self) -> None:
        """Returns only by an exception: Ctrl-C, or a part that has ended."""
        while True:
            self.check()
            time.sleep(0.25)


@contextmanager
def running_stack(settings: Settings, report: Callable[[str], None]) -> Iterator[Stack]:
    """With `settings.kafka` set, that cluster is used and no broker is started."""
    require_free_port(settings.port, flag="--port")
    with ExitStack() as running:
        children = {}
        if not settings.kafka:
            if settings.kafka_port == settings.port:
                raise SetupError(f"--port and --kafka-port are both {settings.port}.", "Change one.")
            require_free_port(settings.kafka_port, flag="--kafka-port")
            report("Starting Apache Kafka...")
            broker = running.enter_context(Broker(settings.data_dir / "broker", settings.kafka_port))
            children["broker"] = broker.process
            settings = settings.model_copy(update={"kafka": broker.hosts, "kafka_option": {}})
        report("Starting the registry and the processors...")
        allowed = (*settings.webhook_allow, ip_network("127.0.0.0/8"), ip_network("::1/128"))
        settings = settings.model_copy(
            update={"host": LOOPBACK, "log_level": "info", "webhook_allow": allowed}
        )
        for name, module in (("registry", ["registry.cli", "serve"]), ("processors", ["streams"])):
            command, log_path = [sys.executable, "-P", "-m", *module], settings.data_dir / f"{name}.log"
            children[name] = running.enter_context(
                Child(command, log_path=log_path, env=settings.as_environment())
            )
        kafka = settings.cluster()
        assert kafka
        stack = Stack(f"http://{LOOPBACK}:{settings.port}", kafka, children)
        with httpx.Client(base_url=stack.url, trust_env=False) as http:
            stack.wait_for("the registry", lambda: _is_ready(http))
        processors = children["processors"]
        stack.wait_for(
            "the processors", lambda: all(line in processors.log_tail(500) for line in PROCESSORS_READY)
        )
        yield stack


def _is_ready(http: httpx.Client) -> bool:
    try:
        return http.get("/readyz").is_success
    except httpx.TransportError:
        return False
