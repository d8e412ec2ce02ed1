"""How providers and models are spelled: the one reader of names, for calls, logs, invoices and importers."""

import re
from collections.abc import Collection

# What LiteLLM, pydantic-ai, OpenTelemetry and people call a provider. Case and punctuation do not count.
_PROVIDER_SPELLINGS = {
    "anthropic": [],
    "aws": ["bedrock", "bedrock_converse", "aws.bedrock", "Amazon Bedrock"],
    "aws-mantle": ["bedrock_mantle"],
    "azure": [
        "azure_ai",
        "azure_text",
        "azure-responses",
        "az.ai.inference",
        "az.ai.openai",
        "azure.ai.inference",
        "azure.ai.openai",
        "Azure OpenAI",
    ],
    "cohere": ["cohere_chat"],
    "fireworks": ["fireworks_ai"],
    "google": [
        "gemini",
        "gcp.gemini",
        "gcp.gen_ai",
        "Google Gemini",
        "Google AI Studio",
        "google-gla",
        "google-interactions",
    ],
    "google-vertex": [
        "vertex",
        "vertex_ai",
        "vertex_ai_beta",
        "gcp.vertex_ai",
        "Google Vertex AI",
        "google-cloud",
    ],
    "mistral": ["mistral_ai"],
    "moonshotai": ["moonshot"],
    "openai": ["openai-chat", "openai-responses"],
    "together": ["together_ai"],
    "vercel-ai-gateway": ["vercel"],
    "voyageai": ["voyage"],
    "x-ai": ["grok"],
    "zhipuai": ["bigmodel"],
}
# LiteLLM splits one provider by endpoint or by family: `text-completion-openai`, `vertex_ai-llama_models`.
_LITELLM_PART = re.compile(r"^text-completion-|-[a-z0-9]+[-_]models$")
_POINT_AS_UNDERSCORE = re.compile(r"_(?<=\d_)(?=\d)")


def _provider_key(name: str) -> str:
    return re.sub(r"[\s._-]", "", _LITELLM_PART.sub("", name.strip().lower()))


_PROVIDER_IDS = {
    _provider_key(name): provider
    for provider, names in _PROVIDER_SPELLINGS.items()
    for name in (provider, *names)
}


def provider_name(name: str, declared: Collection[str] = ()) -> str:
    """Our id for a provider, where tables declare these. An unknown name comes back in lower case.

    >>> provider_name("Vertex AI"), provider_name("gemini"), provider_name("gemini", declared=["gemini"])
    ('google-vertex', 'google', 'gemini')
    """
    name = name.strip().lower()
    if name in declared:
        return name
    key = _provider_key(name)
    alike = [provider for provider in declared if _provider_key(provider) == key]
    return alike[0] if len(alike) == 1 else _PROVIDER_IDS.get(key, name)


def litellm_provider(name: str) -> str:
    """The id under which one of LiteLLM's providers is imported: `nvidia_nim` -> `nvidia-nim`."""
    return provider_name(_LITELLM_PART.sub("", name.strip().lower())).replace("_", "-")


def without_provider(model: str, provider: str, declared: Collection[str] = ()) -> str:
    """A model's name less this provider's own prefix. Any other prefix is part of the name.

    >>> without_provider("gemini/gemini-2.5-pro", "google"), without_provider("google/gemma-3", "groq")
    ('gemini-2.5-pro', 'google/gemma-3')
    """
    prefix, _, rest = model.partition("/")
    is_own = provider in (provider_name(prefix, declared), litellm_provider(prefix))
    return rest if rest and is_own else model


def model_key(name: str) -> str:
    """What the spellings of one name have in common. OpenAI's dashboard writes `gpt-5.1` as `gpt-5_1`.

    >>> model_key(" GPT-5_1 "), model_key("Claude  Opus 4.6")
    ('gpt-5.1', 'claude opus 4.6')
    """
    return _POINT_AS_UNDERSCORE.sub(".", " ".join(name.lower().split()))
