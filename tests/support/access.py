"""Nodes with sign-in on, and callers with grants."""

from contextlib import contextmanager

from tests.support.nodes import running_node

ADMIN_TOKEN = "the-admin-token-of-every-test-node"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def signed_in_node(data_dir, kafka=None, **others):
    """Like `running_node`, and `.http` calls as the admin. Pass `headers=bearer(token)` to be another."""
    with running_node(data_dir, kafka, **{"admin_token": ADMIN_TOKEN, **others}) as node:
        node.http.headers.update(bearer(ADMIN_TOKEN))
        yield node


def token_for(http, principal, *grants, **fields):
    """A new token. Each grant is like `read subject:orders-*`, and `fields` are such as `groups`."""
    made = http.post("/v1/tokens", json={"principal": principal, **fields})
    assert made.status_code == 201, made.text
    grant(http, principal, *grants)
    return made.json()["token"]


def grant(http, principal, *grants):
    for each in grants:
        reply = http.post("/v1/grants", json=_named(principal, each))
        assert reply.status_code == 200, reply.text


def revoke(http, principal, *grants):
    for each in grants:
        reply = http.delete("/v1/grants", params=_named(principal, each))
        assert reply.status_code == 200, reply.text


def as_nobody(http, method, path, **parts):
    """A request with no Authorization header, whatever the client's default."""
    request = http.build_request(method, path, **parts)
    if "Authorization" not in parts.get("headers", {}):
        request.headers.pop("Authorization", None)
    return http.send(request)


def _named(principal, grant):
    privilege, resource = grant.split(" ", 1)
    return {"privilege": privilege, "resource": resource, "principal": principal}
