"""One function a use case: prepare, apply the rules that span concepts, and submit."""
