"""Where a backbone comes from: a recipe's sizes, or the HuggingFace Hub."""

from typing import Any

import transformers

from abccont.errors import ModelError, Place
from abccont.model.network import BERT2BERT, build_backbone
from abccont.recipe import ModelSettings

# The backbone's own token and position tables are discarded, so they are made as small as it allows.
UNUSED_TOKENS, UNUSED_POSITIONS = 4, 1


def backbone_config(settings: ModelSettings) -> Any:
    width, heads, inner = settings.width, settings.heads, settings.feed_forward
    if settings.architecture == "t5":
        return transformers.T5Config(
            vocab_size=UNUSED_TOKENS,
            d_model=width,
            d_kv=width // heads,
            d_ff=inner,
            num_heads=heads,
            num_layers=settings.encoder_layers,
            num_decoder_layers=settings.decoder_layers,
            dropout_rate=settings.dropout,
        )
    if settings.architecture == "bert2bert":
        encoder, decoder = (
            transformers.BertConfig(
                vocab_size=UNUSED_TOKENS,
                max_position_embeddings=UNUSED_POSITIONS,
                hidden_size=width,
                intermediate_size=inner,
                num_attention_heads=heads,
                num_hidden_layers=layers,
                hidden_dropout_prob=settings.dropout,
                attention_probs_dropout_prob=settings.dropout,
            )
            for layers in (settings.encoder_layers, settings.decoder_layers)
        )
        return transformers.EncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    return transformers.AutoConfig.for_model(
        settings.architecture,
        vocab_size=UNUSED_TOKENS,
        max_position_embeddings=UNUSED_POSITIONS,
        d_model=width,
        encoder_ffn_dim=inner,
        decoder_ffn_dim=inner,
        encoder_attention_heads=heads,
        decoder_attention_heads=heads,
        encoder_layers=settings.encoder_layers,
        decoder_layers=settings.decoder_layers,
        dropout=settings.dropout,
        init_std=0.04,
    )


def new_backbone(settings: ModelSettings) -> Any:
    return build_backbone(backbone_config(settings))


def hub_backbone(name: str) -> Any:
    """A pretrained text encoder-decoder from the Hub or a folder, with weights in safetensors."""
    remedy = "name a shipped model, a finished run or an encoder-decoder on the Hub"
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not config.is_encoder_decoder:
            raise ModelError(f"not an encoder-decoder; {remedy}", Place(name))
        loader = (
            transformers.EncoderDecoderModel if config.model_type == BERT2BERT else transformers.AutoModel
        )
        return loader.from_pretrained(name, trust_remote_code=False, use_safetensors=True, dtype="float32")
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot be loaded ({str(error).splitlines()[0]}); {remedy}", Place(name)) from error
