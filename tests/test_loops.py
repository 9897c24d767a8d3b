"""Running a command's event loop."""

from moorage.runtime import loops


def test_a_result_is_never_turned_into_text():
    described = []

    class Large:
        def __repr__(self):
            described.append(self)
            return "large"

    async def work():
        return Large()

    with loops.runner() as running:
        assert isinstance(loops.run(running, work()), Large)
    assert not described
