from q2_dbotu.common.messages import name_some, suggest


def test_long_lists_and_names_are_cut():
    assert name_some(range(7)) == "'0', '1', '2', '3', '4' and 2 more"
    assert name_some(["A" * 200 + "T"]) == repr("A" * 30 + "..." + "A" * 29 + "T")


def test_the_nearest_name_is_offered_as_it_is_spelt():
    assert suggest("bodysite", ["age", "Body-Site"]) == "Did you mean 'Body-Site'?"
    assert suggest("richness", ["age", "richness_at_71608_reads"]) == "Did you mean 'richness_at_71608_reads'?"
    assert suggest("x", ["age", "sex-at-birth"]) == "The choices are 'age', 'sex-at-birth'."


def test_a_sequence_is_not_compared_with_thousands():
    assert suggest("ACGT" * 60, [f"{'ACGT' * 60}{number}" for number in range(5000)]).endswith("and 4,995 more.")
