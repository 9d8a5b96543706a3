"""The files that the examples in the manual read."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from arrayrecord_files import write_arrayrecord
from arrow_files import class_label, with_features, write_saved_dict
from helpers import example, write_jsonl, write_tfrecord
from mds_files import write_mds
from recordio_files import fluid_record, fluid_tensor, image_record, paddle_chunk, write_rec
from run_files import flame_frame, losses, scope, write_capture, write_events
from tar_files import write_tar
from tfds_files import encode, photo, write_robot
from token_files import joined, write_megatron


def write_doc_files(folder):
    (folder / "data").mkdir()
    for shard in range(2):
        rows = [
            {"label": i % 2, "x": [i / 4] * 4, "tokens": [7] * (1 + i % 30)} for i in range(300)
        ]
        write_tfrecord(folder / f"data/train-{shard:05}-of-00002.tfrecord.gz", rows, "gzip")
    write_tfrecord(folder / "train-0.tfrecord.gz", rows, "gzip")
    for name in ("train.tfrecord", "train-7.tfrecord"):
        write_tfrecord(folder / name, rows)
    write_tfrecord(
        folder / "photos.tfrecord", [{"image": encode(photo(9, 8 + i))} for i in range(4)]
    )
    write_robot(folder / "robot/1.0.0")

    (folder / "shards").mkdir()
    for shard in range(4):
        fields = {"jpg": encode(photo(9, 8), "JPEG"), "cls": b"3", "json": b'{"width": 8}'}
        members = [(f"{shard}{n}.{f}", data) for n in range(5) for f, data in fields.items()]
        write_tar(folder / f"shards/train-{shard:06}.tar", members)

    for animal in ("cat", "dog"):
        (folder / "pictures" / animal).mkdir(parents=True)
        (folder / "pictures" / animal / "1.jpg").write_bytes(encode(photo(9, 8), "JPEG"))

    (folder / "prices.csv").write_text("item,price\ntea,2.5\nmilk,1.0\n")
    clicks = [
        {"day": n % 3, "label": n % 2, "I1": n / 600, "I2": n % 5 or None, "I3": 0.5}
        | {"C1": f"user-{n % 40}", "C2": 7919 * (n % 11)}
        for n in range(600)
    ]
    pq.write_to_dataset(pa.Table.from_pylist(clicks), folder / "clicks", partition_cols=["day"])

    (folder / "chats").mkdir()
    question = {"role": "user", "content": "Is it raining?"}
    call = {"role": "assistant", "tool_calls": [{"name": "weather", "arguments": {"days": 1}}]}
    chats = [{"id": n, "messages": [question, call], "meta": {"lang": "en"}} for n in range(40)]
    write_jsonl(folder / "chats/train.jsonl.zst", chats, "zstd")
    write_jsonl(folder / "web.jsonl", ({"text": f"page {n} of many"} for n in range(50)))

    documents = [[*range(1, 2 + n % 40), 50256] for n in range(300)]
    write_megatron(folder / "corpus_text_document", documents, "uint16")
    joined(documents, "uint16").tofile(folder / "train.bin")

    pets = [{"image": encode(photo(9, 8), "JPEG"), "label": n % 2} for n in range(4)]
    write_mds(folder / "pets-mds/train", {"image": "jpeg", "label": "int"}, pets)
    pages = [example({"text": b"page %d" % n}) for n in range(20)]
    write_arrayrecord(folder / "c4-train.array_record-00000-of-00001", pages)

    films = {"text": ["dull", "fine"], "label": [0, 1]}
    labelled = with_features(films, {"label": class_label("neg", "pos")})
    write_saved_dict(folder / "films", train=labelled, test=labelled)

    (folder / "reviews.ctf").write_text(
        "7 |word 3:1 |label 0 1\n|word 9:1\n8 |word 4:1 |label 1 0\n"
    )
    write_rec(folder / "faces.rec", [image_record(n % 3, n) for n in range(1, 9)], range(1, 9))
    words = fluid_record(fluid_tensor(np.arange(5).reshape(5, 1), [[0, 3, 5]]))
    (folder / "words.recordio").write_bytes(paddle_chunk([words] * 3))

    for logs in ("logs", "runs"):
        write_events(folder / logs / "first", losses(range(20)))
    flame = flame_frame(scope(1, 1000, 4000), {1: "step"})
    write_capture(folder / "run.vor", [{"loss": 1 / step, "_flame": flame} for step in range(1, 9)])
