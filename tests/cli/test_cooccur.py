import json

import h5py

from alswr.cli.main import main
from tests.support import run_alswr


def test_a_search_alone_recommends(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plays.csv").write_text("u1,tv\nu2,tv\nu3,pen\n")
    (tmp_path / "queries.csv").write_text(
        "user,item\nu1,big screen\nu2,big screen\nu3,ink\nu4,ink\n"
    )
    (tmp_path / "today.csv").write_text("user,item\nnew,big screen\n")
    words = "cooccur plays.csv --also search=queries.csv --weight search=2 -o m.h5 --json"
    facts = json.loads(run_alswr(*words.split(), ranks=2).stdout)
    assert facts["actions"]["search"] == {"ids": 2, "events": 4, "indicators": 2, "weight": 2}
    with h5py.File("m.h5") as file:
        assert (file.attrs["kind"], file.attrs["measure"]) == ("cooccurrence", "llr")
        assert file["items/id"].asstr()[:].tolist() == ["pen", "tv"]

    def printed(words):
        assert main(words.split()) == 0
        return capfd.readouterr().out.splitlines()

    assert printed("similar m.h5 --action search --id tv") == [
        "id,rank,neighbor,score",
        "tv,1,big screen,5.5451775",
    ]
    assert printed("recommend m.h5 --also search=today.csv --top 1")[1] == "new,1,tv,2.0,model"
    assert printed("explain m.h5 --user u4 --item pen")[1] == "ink,2.0,search"
    assert printed("similar plays.csv") == ["id,rank,neighbor,score"]
    assert main(["cooccur", "plays.csv", "--also", "search=queries.csv", "-o", "queries.csv"]) == 2
    assert main(["similar", "plays.csv", "--against", "today.csv", "-o", "today.csv"]) == 2
