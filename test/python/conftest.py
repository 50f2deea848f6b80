import pytest
import torch

pytest.register_assert_rewrite("helpers")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def _private_code_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LINSTOCK_CACHE", str(tmp_path_factory.mktemp("code-cache")))
        yield
