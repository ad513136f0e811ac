"""A read by id on a node with sign-in, beside the same read on a node without."""

import json
import secrets
import time
from base64 import b64encode

from joserfc import jwt
from joserfc.jwk import RSAKey

from benchmarks.speed.measure import Comparison
from benchmarks.speed.registries import NodeProcess, Registries, fill
from benchmarks.speed.stock import LONG, stocked
from schemalog import Client

ISSUER, AUDIENCE = "https://issuer.invalid", "schemalog"  # never called: its keys are in a file
OTHER_GRANTS = 20
SCHEMAS = 1000
REPEATS = 5


def compare_sign_in(registries: Registries, rounds: int) -> list[Comparison]:
    admin_token, key = secrets.token_hex(32), RSAKey.generate_key(2048)
    (keys := registries.folder / "keys.json").write_text(json.dumps({"keys": [key.as_dict(private=False)]}))
    oidc = {"oidc_issuer": ISSUER, "oidc_audience": AUDIENCE, "oidc_keys": str(keys)}
    with (
        NodeProcess(registries.settings()) as open_node,
        NodeProcess(registries.settings(admin_token=admin_token, **oidc)) as node,
        Client(node.url, token=admin_token) as admin,
    ):
        fill(open_node.server, LONG + SCHEMAS)
        fill(node.server._replace(credential=f"Bearer {admin_token}"), LONG + SCHEMAS)
        for pattern in (*(f"other-{number}-*" for number in range(OTHER_GRANTS)), "Order*"):
            admin.grant("read", f"subject:{pattern}", "group:readers")
        token = admin.create_token("reader", groups=["readers"])["token"]
        claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "reader", "groups": ["readers"]}
        signed = jwt.encode({"alg": "RS256"}, claims | {"exp": time.time() + 86_400}, key)
        basic = b64encode(f"reader:{token}".encode()).decode()
        sides = [
            open_node.server,
            node.server._replace(credential=f"Basic {basic}"),
            node.server._replace(credential=f"Bearer {signed}"),
        ]
        asks = [stocked(LONG + number).by_id() for number in range(SCHEMAS)]
        for side in sides:  # fills the reply cache
            side.replies(asks)
        costs = [[side.cpu_for_each_s(asks * REPEATS) for side in sides] for _ in range(rounds)]
    open_s, token_s, jwt_s = zip(*costs, strict=True)
    return [
        Comparison("read by id, repeated, with a token", token_s, open_s, "no sign-in"),
        Comparison("read by id, repeated, with a JWT", jwt_s, open_s, "no sign-in"),
    ]
