import gzip

import numpy as np
import pytest

from bidwell import InputError
from bidwell.logs.letor import read_ranking
from bidwell.markets.bandits import ranking_arms

CLEAN = "2 qid:13 1:0.5 2:0 3:-4\n0 qid:13 1:1 2:2 3:3\n1 qid:7 1:0 2:9 3:0\n"
AS_SAVED = (
    "\ufeff# fold 1\r\n2\tQID:13\t3:-4\t1:5e-1 #docid = a:1\r\n\r\n0 qid:13 1:1 2:2 3:3 \r\n1 qid:7 2:9"
)


@pytest.mark.parametrize("text", [CLEAN, AS_SAVED])
@pytest.mark.parametrize(("name", "pack"), [("train.txt", bytes), ("S1.TXT.GZ", gzip.compress)])
def test_a_file_or_its_folder_reads_alike_however_saved(tmp_path, text, name, pack):
    (tmp_path / name).write_bytes(pack(text.encode()))
    for path in (tmp_path, tmp_path / name):
        label, query, features = read_ranking(path)
        assert label.tolist() == [2, 0, 1]
        assert query[0] == query[1] != query[2]
        assert features.tolist() == [[0.5, 0, -4], [1, 2, 3], [0, 9, 0]]


@pytest.mark.parametrize(
    "line",
    ["value,price", "1 1:2 2:3", "1 qid:1", "1 qid:1 1:x", "1 qid:1 1:", "1 qid:1 1:nan", "-1 qid:1 1:1",
     "1 qid:1 0:1", "1 qid:1 999999999999:1", "1 qid:1 1.5:1", "1 qid:1 1:1e300"],
)  # fmt: skip
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "bad.txt").write_text(CLEAN + line)
    with pytest.raises(InputError, match=r"bad\.txt, line 4"):
        read_ranking(tmp_path / "bad.txt")


def test_files_that_cannot_serve(tmp_path):
    with pytest.raises(InputError, match="holds no lines"):
        read_ranking(tmp_path)
    (tmp_path / "cut.txt.gz").write_bytes(gzip.compress(CLEAN.encode())[:30])
    for name in ("cut.txt.gz", "missing.txt"):
        with pytest.raises(InputError, match="cannot read"):
            read_ranking(tmp_path / name)
    (tmp_path / "small.txt").write_text(CLEAN)
    with pytest.raises(InputError, match="20 documents"):
        ranking_arms(read_ranking(tmp_path / "small.txt"), seed=0)


@pytest.mark.parametrize(
    ("name", "shape", "queries"),
    [("mslr/msn1.fold1.train.5k.txt.gz", (5000, 136), 43), ("mq2008/S1.txt.gz", (2933, 46), 157)],
)
def test_the_public_samples(shared_data, name, shape, queries):
    ranking = read_ranking(shared_data / "ltr" / name)
    assert (ranking.features.shape, len(set(ranking.query))) == (shape, queries)
    arms = ranking_arms(ranking, seed=0)
    assert arms.features.shape[1:] == (20, shape[1])
    assert np.isfinite(arms.features).all()
    assert (arms.reward.min(), arms.reward.max()) == (0, 1)
