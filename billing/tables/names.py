"""One id for each provider, whether litellm or OpenTelemetry names it."""

import re

# Where litellm's name for a provider is not the one that genai-prices and the bundled tables use.
_LITELLM_NAMES = {
    "azure_ai": "azure",
    "azure_text": "azure",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "bedrock_mantle": "aws-mantle",
    "bigmodel": "zhipuai",
    "cohere_chat": "cohere",
    "fireworks_ai": "fireworks",
    "gemini": "google",
    "moonshot": "moonshotai",
    "together_ai": "together",
    "vertex_ai": "google-vertex",
    "voyage": "voyageai",
    "xai": "x-ai",
}

OPENTELEMETRY_NAMES = {
    "aws.bedrock": "aws",
    "az.ai.openai": "azure",
    "azure.ai.inference": "azure",
    "azure.ai.openai": "azure",
    "gcp.gemini": "google",
    "gcp.gen_ai": "google",
    "gcp.vertex_ai": "google-vertex",
    "mistral_ai": "mistral",
    "x_ai": "x-ai",
}


def litellm_provider(name: str) -> str:
    """Our id for one of litellm's providers: `vertex_ai-llama_models` -> `google-vertex`."""
    name = re.sub(r"^text-completion-|-[a-z0-9]+[-_]models$", "", name.strip().lower())
    return _LITELLM_NAMES.get(name, name.replace("_", "-"))
