import shutil

import pytest

from promises.releases import RELEASES, process_in


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request, tmp_path_factory):
    """Tests get a scratch copy of each release's folder."""
    return shutil.copytree(request.param, tmp_path_factory.mktemp("promises") / request.param.name)


@pytest.fixture(scope="module")
def apart(release):
    """This calls a function in another process, which works in the release's folder."""
    with process_in(release) as process:
        yield lambda function, *arguments, **keywords: process.submit(
            function, *arguments, **keywords
        ).result()
