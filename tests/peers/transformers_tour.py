"""Runs in the transformers environment: the numbers behind the tour's claims and their controls, as JSON.

Usage: transformers_tour.py MODEL STEERINGS. It picks its own heads and layers, and knows nothing of the lessons' files.
"""

import json
import runpy
import sys
from pathlib import Path

import torch

Hooked = runpy.run_path(str(Path(__file__).with_name("transformers_why.py")))["Hooked"]


def main(folder, steerings):
    hooked = Hooked(folder)
    encode, model = hooked.encode, hooked.model

    def log_ps(start, ending):
        given, ids = len(encode(start)), encode(start + ending)
        return hooked.logits(ids[:-1])[given - 1 :].log_softmax(-1)[range(len(ids) - given), ids[given:]]

    def chance(start, ending):
        return log_ps(start, ending).sum().exp().item()

    def chat(text):
        messages = [{"role": "user", "content": text}]
        return hooked.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)

    def attention(text):
        return torch.cat(model(torch.tensor([encode(text)]), output_attentions=True).attentions)

    def bits(text):
        return (torch.distributions.Categorical(logits=hooked.logits(encode(text))[-1]).entropy() / 0.693147).item()

    def changed(start, ending, **changes):
        with hooked.changed(**changes):
            return chance(start, ending)

    found = {"parameters": model.num_parameters()}
    found["feed_forward_weights"] = sum(p.numel() for name, p in model.named_parameters() if "shared_mlp" in name)
    endings = (" there was a little girl", " girl a there little was")
    found["learned"] = [log_ps("Once upon a time", ending).mean().exp().item() for ending in endings]

    to_cat = attention("The cat sat on the mat because it was tired.")[..., 1]
    layer, head = divmod(to_cat[..., 7].argmax().item(), to_cat.shape[1])
    found["attention"] = {"head": [layer, head], "to_cat": to_cat[layer, head].tolist()}
    lists = (f"pear lamp tiger cloud violin, pear lamp {last}" for last in ("tiger", "window"))
    found["induction"] = [attention(text)[..., -1, 3].tolist() for text in lists]

    [paris] = encode(" Paris")
    texts = ("The Eiffel Tower is in the city of", "The Colosseum is in the city of", "My favorite color is")
    found["feed_forward"] = [hooked.contributions(encode(text), paris)["feed_forward"].tolist() for text in texts]
    capitals = [f"The capital of {country} is" for country in ("France", "Italy")]
    last = [hooked.seen(encode(text), [hooked.norm], inputs=True)[0][-1] for text in capitals]
    found["layers"] = [*(chance(text, " Paris") for text in capitals), torch.cosine_similarity(*last, dim=0).item()]
    found["entropy"] = [bits("Yesterday I bought a"), bits("The Eiffel Tower is in the city of")]

    requests = ("Say hello in English.", "Say hello in French.", "Please say hello in English.")
    found["prompts"] = [chance(chat(text), "Hello") for text in requests]
    story = "Tom has a green kite. Mia lives in Lisbon. It rained all day on Sunday. To visit Mia, Tom flew to"
    cuts = ("", "Mia lives in Lisbon. ", "It rained all day on Sunday. ")
    found["sources"] = [chance(story.replace(cut, ""), " Lisbon") for cut in cuts]

    drink = "When Mary and John went to the store, John gave a drink to"
    shares = hooked.contributions(encode(drink), encode(" Mary")[0])["heads"]
    heads = [divmod(index, shares.shape[1]) for index in shares.flatten().topk(5).indices.tolist()]
    names = [f"{layer}.{head}" for layer, head in heads]
    found["switch_off"] = {"heads": names, "p": [changed(drink, " Mary", off=off) for off in ((), names)]}
    found["steering"] = [changed("On Saturday we went to the", " sea", steer=one) for one in (None, *steerings)]

    starts = (f"The {place} person to walk on the Moon was" for place in ("second", "first"))
    found["truth"] = [chance(start, name) for start in starts for name in (" Buzz Aldrin", " Neil Armstrong")]
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
