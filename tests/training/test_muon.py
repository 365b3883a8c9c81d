import pytest
import torch

from srlab.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_singular_values_come_near_one_and_directions_stay(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)) * 1e-3
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalised(matrices) @ right.mT
    torch.testing.assert_close(inner, torch.eye(8).expand(3, -1, -1), atol=0.35, rtol=0)


def test_only_the_marked_group_departs_from_adamw():
    def stepped(optimizer):
        torch.manual_seed(0)
        layer = torch.nn.Linear(4, 4)
        layer(torch.randn(9, 4)).square().sum().backward()
        optimizer([{"params": [layer.bias]}, {"params": [layer.weight], "orthogonal": True}]).step()
        return layer

    muon, adamw = stepped(Muon), stepped(torch.optim.AdamW)
    assert torch.equal(muon.bias, adamw.bias)
    assert not torch.allclose(muon.weight, adamw.weight, atol=1e-4)
