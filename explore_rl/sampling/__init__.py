"""Token ids in, token ids out: vLLM in process, a vLLM server or plain torch. And text in, text out: a chat API."""
