import numpy as np
import polars as pl
import pytest

from alswr.compat.mahout.writing import java_numbers
from alswr.errors import InputError
from tests.support import run_alswr
from tests.support.mahout_files import flags_of, lines_in

JOB = "recommenditembased -i in -o out -s SIMILARITY_COSINE"
SPARK = "spark-itemsimilarity -i in -o out"


@pytest.mark.parametrize("ranks", [None, 3])
def test_the_tutorials_command_runs_as_it_is(tmp_path, ranks):
    (tmp_path / "input").mkdir()
    pairs = ["11", "12", "13", "21", "23", "24", "32", "34", "41", "44"]
    (tmp_path / "input/input.txt").write_text("".join(f"{u},{i},{i}\n" for u, i in pairs))
    (tmp_path / "input/users.txt").write_text("3\n")
    words = (
        "mahout recommenditembased -Dmapred.input.dir=input/input.txt -Dmapred.output.dir=output "
        "--usersFile input/users.txt --booleanData --similarityClassname SIMILARITY_COOCCURRENCE"
    )
    done = run_alswr(*words.split(), ranks=ranks, cwd=tmp_path)
    assert lines_in(tmp_path / "output") == ["3\t[1:3.0,3:2.0]"]
    assert done.stderr.count("bare --booleanData as true") == 1


def test_verbose_shows_decisions(tmp_path):
    (tmp_path / "in").write_text("1,1\n1,2\n2,1\n")
    assert "Ranks: 1" in run_alswr("mahout", *JOB.split(), "--verbose", cwd=tmp_path).stderr


def test_each_job_has_its_own_help():
    assert "-mxp" in run_alswr("mahout", "recommenditembased", "--help").stdout


def test_spellings():
    java_class = (
        "org.apache.mahout.math.hadoop.similarity.cooccurrence.measures.CityBlockSimilarity"
    )
    flags = flags_of(
        f"recommenditembased -D mapred.input.dir=a=b --output=out -s {java_class} -mxp 3 -mp 4 "
        "-m 5 -tr -0.5 --booleanData FALSE --randomSeed -7 --startPhase 0"
    )
    assert (flags.input, flags.output, flags.similarityClassname) == ("a=b", "out", "cityblock")
    assert (flags.maxPrefsPerUser, flags.minPrefsPerUser, flags.maxSimilaritiesPerItem) == (3, 4, 5)
    assert (flags.threshold, flags.booleanData, flags.randomSeed) == (-0.5, False, -7)
    assert flags.notes == []


def test_hadoops_flags_get_a_note_without_their_values():
    notes = flags_of(f"{JOB} --tempDir t -Dfs.s3a.secret.key=hunter2 -libjars x.jar").notes
    assert [note.split()[0] for note in notes] == ["--tempDir", "-libjars", "-Dfs.s3a.secret.key"]
    assert "hunter2" not in str(notes)


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("parallelALS", "use alswr train --preset mahout"),
        ("kmeans", "must be one of recommenditembased"),
        ("itemsimilarity -i in -o out", "--similarityClassname is needed"),
        ("itemsimilarity -i in", "needs --output"),
        (f"{JOB} -s com.example.Mine", "must be one of SIMILARITY_COOCCURRENCE"),
        (f"{JOB} -ow", "unknown flag -ow"),
        (f"{JOB} --userFile u", "did you mean --usersFile"),
        (f"{JOB} -n 0", "whole number from 1"),
        (f"{JOB} -tr nan", "finite"),
        (f"{JOB} -b yes", "true or false"),
        (f"{JOB} --sequencefileOutput", "not supported"),
        (f"{JOB} --startPhase 1", "not supported"),
        (f"{JOB} -Dfs.defaultFS=hdfs://name", "not supported"),
        (f"{JOB} -Dmapred.textoutputformat.separator=,", "not supported"),
        (f"{JOB} -D", "name=value"),
        (f"{JOB} -uif p --usersFile u", "does not go with"),
        (f"{SPARK} -ic 0", "must differ"),
        (f"{SPARK} -f1 buy", "need --filterColumn"),
        (f"{SPARK} -fc 2", "needs --filter1"),
        (f"{SPARK} -fp '*'", "regular expression"),
    ],
)
def test_refusals(command, problem):
    with pytest.raises(InputError, match=problem):
        flags_of(command)


def test_numbers_are_written_as_java_writes_them():
    texts = ["3.0", "0.001", "9.5E-4", "1.0E-5", "9999999.0", "1.0E7", "-1.2345678E12", "0.0"]
    assert java_numbers(pl.Series(np.array(texts, np.float32))).to_list() == texts
    random = np.random.default_rng(0)
    numbers = (random.normal(size=5000) * 10 ** random.uniform(-30, 30, 5000)).astype(np.float32)
    assert (java_numbers(pl.Series(numbers)).to_numpy().astype(np.float32) == numbers).all()
