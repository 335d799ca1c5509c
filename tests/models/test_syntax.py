import random

import pytest

from q2_dbotu.models.setup.reader import quote
from q2_dbotu.models.setup.syntax import Relation, parse_combination, parse_model

CLEAN = "eta =~ y1 + a*y2 + -0.5*y3\ny1 ~ body-site\ny2 ~~ y3"
NAMES = ["y1", "body-site", "16S", "16S-reads", "a.b", "größe", "two words", "k__A;p__B [x]", "1", "1e5", "a#b", "x~y"]


def test_statements_become_relations():
    assert parse_model(CLEAN).relations == (
        Relation("eta", "=~", "y1"),
        Relation("eta", "=~", "y2", label="a"),
        Relation("eta", "=~", "y3", value=-0.5),
        Relation("y1", "~", "body-site"),
        Relation("y2", "~~", "y3"),
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "; ") + ";",
        "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n\r\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", ""),
        CLEAN.replace(" ", "\u00a0\t"),
        CLEAN.replace("=~", "= ~").replace("~~", "~ ~"),
        CLEAN.replace("~", "∼").replace("-0.5", "−.5"),
        CLEAN.replace("-0.5", "(-5e-1)"),
        CLEAN.replace("+", "+ # so far\n"),
        CLEAN.replace("+", "\n\n  +"),
        "# a model\n" + CLEAN.replace("\n", " ! why not\n"),
        CLEAN.replace("y1", "`y1`"),
    ],
)
def test_ways_of_typing_give_the_same_model(text):
    assert parse_model(text).relations == parse_model(CLEAN).relations


@pytest.mark.parametrize(
    ("text", "place", "hint"),
    [
        ("y1 ~ a\ny2 ~ b +", "line 2, at character 9", "found the end"),
        ("y1 ~ body site", "line 1, at character 11", "backticks"),
        ("y1 = a", "line 1, at character 4", "Write =~"),
        ("a:b ~ y1", "line 1, at character 2", "only stand on the right of ~"),
        ("f =~ a + c(k1, k2)*b", "line 1, at character 11", "several groups"),
        ("group: first; f =~ a + b", "line 1, at character 6", "several groups"),
        ("level: 1; f =~ a + b", "line 1, at character 6", "several levels"),
        ("f =~ a + b; a ~ 0", "line 1, at character 17", "write 0*1"),
        ("y ~ x + (1|id)", "line 1, at character 11", "`subject`"),
        ("y ~ x + (x | id)", "line 1, at character 10", "`subject`"),
        ("y ~ 0.5?x", "line 1, at character 5", "Starting values"),
        ("y ~ lower(0)*x", "line 1, at character 10", "bounds"),
        ("y ~ b*x; b > 0", "line 1, at character 12", "Inequalities"),
        ("f <~ a + b", "line 1, at character 3", "Composites"),
        ("y ~*~ y", "line 1, at character 3", "Ordinal"),
        ("y | t1", "line 1, at character 3", "Thresholds"),
        ('efa("e")*f =~ a + b', "line 1, at character 4", "Exploratory"),
        ("y1 ~ a, b", "line 1, at character 7", "Join variables with +"),
        ("'y1 ~ a'", "line 1, at character 1", "quotation marks"),
        ("y1 ~ `a", "line 1, at character 6", "closing backtick"),
        ("y1 ~ a; d := sin(a)", "line 1, at character 14", "The functions are"),
        ("y1 ~ a; b + c == 0", "line 1, at character 15", "no arithmetic"),
        ("y1 ~ a; b == 2*c", "line 1, at character 15", "no arithmetic"),
        (r"y1 ~ a\ny2 ~ a", "line 1, at character 7", "separate statements with ;"),
        ("y1 ~ exp(a)", "line 1, at character 9", "Only log(y)"),
        ("y1 ~ 1e999*a", "line 1, at character 6", "below 1e100"),
    ],
)
def test_a_mistake_is_shown_in_place(text, place, hint):
    with pytest.raises(ValueError, match=place) as caught:
        parse_model(text)
    message, line, caret = str(caught.value).split("\n")
    assert hint in message
    assert line.strip() == text.splitlines()[-1]
    assert caret.index("^") - 3 == int(place.split()[-1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ; # nothing", "is empty"),
        ("y ~ x;" * 20_000, "120,000 characters"),
        ("+".join("a" * 200) + "~" + "+".join("b" * 200), "more than 10,000 terms"),
    ],
    ids=["empty", "long", "product"],
)
def test_empty_and_oversized_models_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_model(text)


def test_any_model_survives_being_written_and_read():
    rng = random.Random(0)
    for _ in range(300):
        relations, pieces = [], []
        for _ in range(rng.randint(1, 5)):
            operator = rng.choice(["=~", "~", "~~"])
            level = rng.choice(["", "B", "left palm", "a]b", "x;#"]) if operator == "~" else ""
            value, label = rng.choice([(None, ""), (None, "b1"), (rng.uniform(-1e-4, 1e-4), ""), (2.0, "s")])
            left, right = rng.choice(NAMES), rng.choice(NAMES)
            relations.append(Relation(left, operator, right, level, value, label))
            modifiers = "".join(f"{each}*" for each in (value, label) if each)
            written = Relation("_", "~", right, level).name.removeprefix("_~")
            gap = rng.choice(["", " ", "\t "])
            pieces += [
                gap.join([quote(left), operator, modifiers, written]),
                rng.choice([";", "\n", " # c\r\n", ";\n"]),
            ]
            name = Relation(left, operator, right, level).name
            assert parse_combination(name, "It", NAMES).terms == ((1, Relation(left, operator, right, level)),)
        assert parse_model("".join(pieces)).relations == tuple(relations)


def test_any_text_is_read_or_gets_a_message():
    rng = random.Random(1)
    pieces = [
        *"~+*-;=#`[]()/\n 01.",
        "=~",
        "~~",
        "==",
        ":=",
        ":",
        "^",
        "start(",
        "y1",
        "x",
        "NA",
        "1e",
        "x-",
        "é",
        "\0",
    ]
    read = 0
    for _ in range(4000):
        text = rng.choice(["", "y1~", "y1~x", "y1~x;d:="]) + "".join(rng.choices(pieces, k=rng.randint(0, 6)))
        for parse in (parse_model, lambda text: parse_combination(text, "The hypothesis", {"x", "y1"})):
            try:
                parse(text)
                read += 1
            except ValueError as error:
                assert str(error).startswith(("The model", "The hypothesis"))
    assert read > 500


def test_a_hyphen_is_a_minus_only_between_known_names():
    combination = parse_combination("y1~body-site-2*y2~body-site = 1/2", "It", {"y1", "y2", "body", "body-site"})
    assert combination.terms == ((1, Relation("y1", "~", "body-site")), (-2, Relation("y2", "~", "body-site")))
    assert combination.constant == -0.5


@pytest.mark.parametrize(
    "model",
    [
        "f =~ 1*a + 1*b + 1*c\nf ~ group",
        "b ~ p*age\nc ~ q*b + age\nindirect := p*(q - 1)\nbody-mass + `two words` ~ body-site[left palm]\np == q",
        "a ~ 1\nlog(b + 1) + c ~ group:age\n  + sex\na ~~ c # the last",
    ],
)
def test_a_model_pasted_into_one_line_is_read_the_same(model):
    pasted, written = parse_model(model.replace("\n", " ")), parse_model(model)
    assert (pasted.relations, pasted.equalities) == (written.relations, written.equalities)
    assert [each.name for each in pasted.definitions] == [each.name for each in written.definitions]


@pytest.mark.parametrize(
    "model", ["a ~ group # main effect b ~ age", "# my model a ~ group", "a ~ group # first + age"]
)
def test_a_comment_that_may_have_swallowed_part_of_a_pasted_model_is_refused(model):
    with pytest.raises(ValueError, match=r"on one line.*Galaxy"):
        parse_model(model)
