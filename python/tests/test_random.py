"""No way of writing a Monte Carlo study makes its calls repeat each other."""

import functools
import random

import numpy as np
import pytest

import salvo


@pytest.mark.parametrize("make", [random.Random, np.random.default_rng, np.random.RandomState])
def test_a_shared_generator_gives_each_call_its_own_numbers(pool, make):
    def study():
        held, given = make(1), make(2)
        numbers = list(pool.map(lambda _: held.random(), range(10)))
        return numbers + [pool.submit(lambda rng: rng.random(), given).result() for _ in range(10)]

    numbers = study()
    assert len(set(numbers)) == 20
    assert study() == numbers


def test_a_second_executor_does_not_start_the_streams_over(pool):
    held = random.Random(1)
    with salvo.Executor(max_workers=1) as second:
        assert pool.submit(lambda: held.random()).result() != second.submit(lambda: held.random()).result()


def test_a_generator_of_one_call_is_left_as_it_is(pool):
    def draw(rng):
        return rng.random()

    seeds, make = [1, 1, 2, 1], np.random.default_rng
    expected = [draw(make(seed)) for seed in seeds]
    assert list(pool.map(draw, map(make, seeds))) == expected
    assert [pool.submit(functools.partial(draw, make(seed))).result() for seed in seeds] == expected


def test_a_seed_lasts_only_for_its_call(pool):
    uniform, normal = random.uniform, np.random.normal

    def draw(_):
        numbers = uniform(0, 1), normal()
        random.seed(1)
        np.random.seed(1)
        return (*numbers, random.random())

    first, second, seeded = zip(*pool.map(draw, range(20)))
    assert len(set(first + second)) == 40
    assert set(seeded) == {random.Random(1).random()}


def test_a_module_that_is_seeded_at_its_import(pool, tmp_path, monkeypatch):
    source = "import random\nrandom.seed(1)\nrng = random.Random(2)\ndef draw(): return rng.random(), random.random()\n"
    (tmp_path / "seeded.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)

    def draw():
        import seeded

        return seeded.draw()

    # Each of these has an interpreter of its own.
    futures = [pool.options(env={"N": str(n)}).submit(draw) for n in range(2)]
    assert len({number for future in futures for number in future.result()}) == 4
