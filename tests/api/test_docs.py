import re


def test_the_docs_page_needs_nothing_but_this_server(node):
    page = node.http.get("/docs").text
    links = re.findall(r"""(?:src|href)="([^"]+)"|url: '([^']+)'""", page)
    assert "://" not in page
    assert [node.http.get("".join(link)).status_code for link in links] == [200] * 4
    assert "/v1/changes" in node.http.get("/openapi.json").json()["paths"]
    assert node.http.post("/docs/static/favicon.png").headers["allow"] == "GET, HEAD"
