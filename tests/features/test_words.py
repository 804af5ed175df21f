from sipred.features.words import match, words_of


def test_words_are_as_they_are_spoken():
    assert words_of("Mr. O\N{RIGHT SINGLE QUOTATION MARK}Neil paid 1,215 (9%)!") == [
        "mister",
        "o'neil",
        "paid",
        "one",
        "thousand",
        "two",
        "hundred",
        "fifteen",
        "nine",
        "percent",
    ]


def test_near_misses_keep_their_letters():
    found = match(words_of("like a young stallion"), words_of("uh like young scallion"))
    assert found.hit.tolist()[2:] == [1, 0] and found.letters[-1] == 7 / 8
    assert not match(["a", "b"], []).letters.any()
