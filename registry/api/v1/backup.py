from fastapi.responses import StreamingResponse

from registry.api.routes import Policy, Routes, TheCaller, TheCore
from registry.services.recovery import export_node

routes = Routes("backup")


# Not ADMIN, which would go to the writer: in a disaster there is none.
@routes("GET /v1/backup", Policy.READ, response_class=StreamingResponse)
async def download_backup(core: TheCore, caller: TheCaller) -> StreamingResponse:
    """This node's whole state, as the file that `schemalog restore` reads. Secrets stay encrypted."""
    chunks = await export_node(core, caller)
    return StreamingResponse(chunks, media_type="application/x-ndjson", headers={"Cache-Control": "no-store"})
