"""MinkowskiEngine's tensors, fields and data loading, on cases small enough to work by hand."""

import importlib
import operator

import numpy as np
import pytest

torch = pytest.importorskip("torch")

SITES = [[1, 4, -2], [0, -1, 0], [1, 4, -2], [0, 2, 2], [1, 5, -2]]


@pytest.fixture
def me(load):
    return load("MinkowskiEngine")


def column(*values):
    return torch.tensor(values, dtype=torch.float32)[:, None]


def tensor(me, sites=SITES, values=(1, 2, 5, 4, 8), **options):
    return me.SparseTensor(column(*values), torch.tensor(sites, dtype=torch.int32), **options)


def by_site(x):
    return dict(zip(map(tuple, x.C.tolist()), x.F[:, 0].tolist(), strict=True))


def test_the_names_that_programs_import(me, load):
    assert me.__version__ == "0.5.4"
    assert load("MinkowskiEngine.MinkowskiOps").SparseTensor is me.SparseTensor
    assert load("MinkowskiEngine.MinkowskiPooling").MinkowskiAvgPooling is me.MinkowskiAvgPooling
    assert importlib.import_module("MinkowskiSparseTensor").SparseTensor is me.SparseTensor
    assert importlib.import_module("MinkowskiEngineBackend._C").RegionType(1).name == "HYPER_CROSS"
    assert issubclass(me.MinkowskiConvolution, me.MinkowskiModuleBase)
    assert not issubclass(me.MinkowskiConvolutionTranspose, me.MinkowskiConvolution)


@pytest.mark.parametrize(
    ("mode", "merged"),
    [("RANDOM_SUBSAMPLE", 1), ("UNWEIGHTED_AVERAGE", 3), ("UNWEIGHTED_SUM", 6), ("MAX_POOL", 5)],
)
def test_repeated_sites_merge_where_they_first_occur(me, device, mode, merged):
    x = tensor(me, quantization_mode=me.SparseTensorQuantizationMode[mode])
    assert x.C.tolist() == [SITES[row] for row in (0, 1, 3, 4)]
    assert x.F[:, 0].tolist() == [merged, 2, 4, 8]
    assert (x.unique_index.tolist(), x.inverse_mapping.tolist()) == ([0, 1, 3, 4], [0, 1, 0, 2, 3])
    assert x.slice(x).F[:, 0].tolist() == [merged, 2, merged, 4, 8]


def test_floats_round_down_and_later_edits_do_not_move_the_sites(me):
    given = torch.tensor([[0, -0.5], [0, 0.5]])
    assert me.SparseTensor(column(1, 2), given).C.tolist() == [[0, -1], [0, 0]]
    x = me.SparseTensor(column(1, 2), sites := torch.tensor([[0, 0], [0, 1]]).int())
    sites[1, 1] = x.C[1, 1] = 9
    assert by_site(me.MinkowskiSumPooling(3, dimension=1)(x)) == {(0, 0): 3, (0, 1): 3}


def test_a_batch_comes_apart_by_item(me):
    x = tensor(me, [[2, 0], [0, 7], [2, -3]], (1, 2, 3))
    assert [rows.tolist() for rows in x.decomposition_permutations] == [[1], [], [0, 2]]
    sites, features = x.decomposed_coordinates_and_features
    assert (sites[2].tolist(), features[2].tolist()) == ([[0], [-3]], [[1], [3]])
    assert (x.coordinates_at(0).tolist(), x.features_at(0).tolist()) == ([[7]], [[2]])
    assert by_site(me.MinkowskiGlobalSumPooling()(x)) == {(0, 0): 2, (2, 0): 4}


@pytest.mark.parametrize(
    ("operation", "expected"),
    [(operator.add, (2, 8, 4)), (operator.sub, (2, -2, -4)), (operator.mul, (2, 15, 0))],
)
def test_arithmetic_on_other_sites_takes_their_union(me, operation, expected):
    a = tensor(me, [[0, 0], [0, 1]], (2, 3))
    b = tensor(me, [[0, 2], [0, 1]], (4, 5), coordinate_manager=a.coordinate_manager)
    assert by_site(operation(a, b)) == dict(zip([(0, 0), (0, 1), (0, 2)], expected, strict=True))
    assert by_site(me.MinkowskiUnion()(a, b, b)) == {(0, 0): 2, (0, 1): 13, (0, 2): 8}
    with pytest.raises(ValueError, match="same coordinate_map_key"):
        a += b
    with pytest.raises(ValueError, match="share a coordinate manager"):
        operation(a, tensor(me, [[0, 0], [0, 1]], (2, 3)))


def test_tensors_on_one_set_join(me):
    a = tensor(me, [[0, 0], [0, 1]], (2, 3))
    where = {"coordinate_map_key": a.coordinate_map_key, "coordinate_manager": a.coordinate_manager}
    b = me.SparseTensor(column(4, 9), **where)
    joined = [join(a, b).F.tolist() for join in (me.cat, me.sum, me.mean, me.var)]
    assert joined == [[[2, 4], [3, 9]], [[6], [12]], [[3], [6]], [[1], [9]]]
    doubled = me.MinkowskiStackSum(torch.nn.Identity(), me.MinkowskiReLU())(b)
    a += doubled
    assert a.F.tolist() == [[10], [21]]


def test_the_global_manager_is_shared_on_request(me):
    modes = me.SparseTensorOperationMode
    me.set_sparse_tensor_operation_mode(modes.SHARE_COORDINATE_MANAGER)
    try:
        assert by_site(tensor(me) + tensor(me))[0, 2, 2] == 8
    finally:
        me.set_sparse_tensor_operation_mode(modes.SEPARATE_COORDINATE_MANAGER)
        me.clear_global_coordinate_manager()
    assert tensor(me).coordinate_manager is not tensor(me).coordinate_manager


def test_the_manager_tells_which_rows_are_in_a_target(me):
    x = tensor(me, [[0, 4], [0, 0], [0, -2]], (1, 2, 3), tensor_stride=2)
    manager, own = x.coordinate_manager, x.coordinate_map_key
    target, _ = manager.insert_and_map(torch.tensor([[0, -1], [0, 5]]).int(), string_id="target")
    coarse = manager.stride(target, 2)
    assert manager.get_coordinates(coarse).tolist() == [[0, -2], [0, 4]]
    assert manager.kernel_map(own, coarse, kernel_size=1)[0].tolist() == [[2, 0], [0, 1]]
    taps = manager.kernel_map(own, own, kernel_size=3)
    assert (taps[0].tolist(), taps[2].tolist()) == ([[2], [1]], [[1], [2]])


def test_a_field_is_averaged_into_sites_and_sliced_back(me, device):
    points = torch.tensor([[0, 2.5], [0, -0.25], [0, 2.75], [0, 3.0], [1, 3.0]])
    field = me.TensorField(features := column(1, 2, 5, 4, 8).requires_grad_(), points)
    x = me.MinkowskiReLU()(field).sparse()
    assert by_site(x) == {(0, 2): 3, (0, -1): 2, (0, 3): 4, (1, 3): 8}
    back = me.MinkowskiSumPooling(2, 2, dimension=1)(x).cat_slice(field)
    assert back.F.tolist() == [[7, 1], [2, 2], [7, 5], [7, 4], [8, 8]]
    assert torch.equal(back.C, points)
    assert torch.autograd.grad(back.F[:, 0].sum(), features)[0].T.tolist() == [[1.5, 1, 1.5, 3, 1]]
    assert by_site(field.sparse(4)) == {(0, 0): pytest.approx(10 / 3), (0, -4): 2, (1, 0): 8}
    assert by_site(field.sparse(coordinate_map_key=x.coordinate_map_key)) == by_site(x)
    assert me.MinkowskiGlobalMaxPooling()(field).F.tolist() == [[5], [8]]
    with pytest.raises(ValueError, match="2 points lie in no site"):
        me.MinkowskiPruning()(x, x.F[:, 0] != 3).slice(field)


def test_interpolation_is_grid_sampling_and_splatting_is_its_transpose(me, device):
    image = torch.randn(1, 2, 4, 4) * (torch.rand(4, 4) > 0.3)
    whole = me.to_sparse(image)
    x = me.SparseTensor(whole.F, whole.C * 2, tensor_stride=2)
    points = torch.nn.functional.pad(torch.rand(20, 2) * 8 - 1, (1, 0))
    grid = points[None, None, :, [2, 1]] / 3 - 1
    expected = torch.nn.functional.grid_sample(image, grid, align_corners=True)[0, :, 0].T
    torch.testing.assert_close(x.features_at_coordinates(points), expected)
    torch.testing.assert_close(me.MinkowskiInterpolation()(x, points), expected)
    field = me.TensorField(column(8), torch.tensor([[0, -0.25]]))
    assert by_site(field.splat()) == {(0, -1): 2, (0, 0): 6}
    assert field.splat().interpolate(field).F.item() == 2 / 4 + 6 * 3 / 4


def test_to_and_from_dense(me):
    x = tensor(me, [[0, -2], [1, 2]], (3, 5), tensor_stride=2)
    dense, corner, stride = x.dense(min_coordinate=torch.IntTensor([-4]))
    assert (dense[:, 0].tolist(), corner.item(), stride.item()) == (
        [[0, 3, 0, 0], [0, 0, 0, 5]],
        -4,
        2,
    )
    assert x.sparse()[0].to_dense()[..., 0].tolist() == [[3, 0, 0], [0, 0, 5]]
    again = me.to_sparse(dense)
    assert by_site(again) == {(0, 1): 3, (1, 3): 5}
    assert torch.equal(me.MinkowskiToDenseTensor(dense.shape)(again), dense)
    assert torch.equal(me.MinkowskiToSparseTensor()(dense).F.flatten(), dense.flatten())
    assert torch.equal(again.dense(torch.Size(np.array(dense.shape)))[0], dense)
    with pytest.raises(ValueError, match="min_coordinate"):
        x.dense()
    with pytest.raises(ValueError, match="room for"):
        again.dense(torch.Size([2, 1, 3]))


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_quantising_keeps_first_points_and_ignores_disputed_labels(me, kind):
    points, quantize = kind([[0.6], [0.7], [-0.1], [1.2], [1.3]]), me.utils.sparse_quantize
    sites, features, labels, firsts, places = quantize(
        points, points * 2, kind([1, 1, 2, 3, 4]), -9, True, True, quantization_size=0.5
    )
    assert isinstance(sites, type(points))
    assert (sites.tolist(), labels.tolist()) == ([[1], [-1], [2]], [1, 2, -9])
    assert (firsts.tolist(), places.tolist()) == ([0, 2, 3], [0, 0, 1, 2, 2])
    assert (features == points[[0, 2, 3]] * 2).all()
    assert torch.equal(quantize(points), torch.tensor([[0], [-1], [1]]))
    assert quantize(points, return_maps_only=True).tolist() == [0, 2, 3]


def test_collating_numbers_the_items(me):
    items = [(np.array([[-0.5, 1]]), np.ones((1, 3)), np.array([7]))]
    items.append((torch.ones(2, 2), torch.zeros(2, 3), torch.tensor([8, 9])))
    sites, features, labels = me.utils.batch_sparse_collate(items)
    assert (sites.dtype, sites.tolist()) == (torch.int32, [[0, -1, 1], [1, 1, 1], [1, 1, 1]])
    assert (features[:, 0].tolist(), labels.tolist()) == ([1, 0, 0], [7, 8, 9])
    assert me.utils.SparseCollation(limit_numpoints=2)(items)[2].tolist() == [7]
    assert me.utils.batched_coordinates([items[0][0]], torch.float32).tolist() == [[0, -0.5, 1]]


def test_hashes(me):
    rows = np.array([[1, -1], [3, 1]])
    assert me.utils.ravel_hash_vec(rows).tolist() == [0, 8]
    # FNV-1's published value for the text "a".
    assert me.utils.fnv_hash_vec(np.array([[ord("a")]])).item() == 0xAF63BD4C8601B7BE


@pytest.mark.parametrize(
    ("sites", "options", "words"),
    [
        ([[0, 0]], {}, "same number of rows"),
        ([[0, 0], [0, 2**31]], {}, "int32 cannot hold"),
        ([[0, 0], [0, float("nan")]], {}, "nan"),
        ([[0, 0], [-1, 0]], {}, "batch index"),
        ([[0, 0], [0, 0]], {"quantization_mode": 3}, "1 coordinates repeat"),
        ([[0, 0], [0, 1]], {"tensor_stride": [1, 1]}, "stride"),
    ],
)
def test_bad_coordinates_are_named(me, sites, options, words):
    with pytest.raises(ValueError, match=words):
        me.SparseTensor(column(1, 2), torch.tensor(sites), **options)
