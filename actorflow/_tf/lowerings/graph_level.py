"""The op types that mean something only within a graph: feeds, variables, control flow and containers.

They have no lowering. `actorflow._graph` gives them their meaning when it plans a run.
"""

from actorflow._tf.registry import declare

declare("Placeholder PlaceholderV2", "-> output: dtype; shape: shape = None")
declare("PlaceholderWithDefault", "input: dtype -> output: dtype; shape: shape")
declare("NoOp ControlTrigger", "->")

declare("Switch", "data: T, pred: bool -> output_false: T, output_true: T")
declare("RefSwitch", "data: &T, pred: bool -> output_false: &T, output_true: &T")
declare("Merge", "inputs: N*T -> output: T, value_index: int32")
declare("RefMerge", "inputs: &N*T -> output: &T, value_index: int32")
_FRAME = "frame_name: string; is_constant: bool = False; parallel_iterations: int = 10"
declare("Enter", f"data: T -> output: T; {_FRAME}")
declare("RefEnter", f"data: &T -> output: &T; {_FRAME}")
declare("Exit NextIteration", "data: T -> output: T")
declare("RefExit RefNextIteration", "data: &T -> output: &T")
declare("RefIdentity", "input: &T -> output: &T")
declare("LoopCond", "input: bool -> output: bool")

_SHAPES = "output_shapes: list(shape) = []"
declare(
    "If StatelessIf",
    f"cond: Tcond, input: *Tin -> output: *Tout; then_branch: func; else_branch: func; {_SHAPES}",
)
declare(
    "Case StatelessCase",
    f"branch_index: int32, input: *Tin -> output: *Tout; branches: list(func); {_SHAPES}",
)
declare(
    "While StatelessWhile",
    f"input: *T -> output: *T; cond: func; body: func; {_SHAPES}; parallel_iterations: int = 10",
)
declare(
    "PartitionedCall StatefulPartitionedCall",
    "args: *Tin -> output: *Tout; f: func; config: string = ''; config_proto: string = ''; "
    "executor_type: string = ''",
)


def _stateful(names: str, signature: str) -> None:
    declare(names, signature, stateful=True)


def _each(prefix: str, endings: str) -> str:
    return " ".join(prefix + ending for ending in endings.split())


_SHARED = "shape: shape; container: string = ''; shared_name: string = ''"
_LOCK = "use_locking: bool = False"
_SCATTERED = "indices: Tindices, updates: T"
_ND = f"Tindices: index; {_LOCK}; bad_indices_policy: ''|'DEFAULT'|'ERROR' = ''"
_SLICE = "begin: Index, end: Index, strides: Index, value: T"
_MASKS = "; ".join(
    f"{mask}_mask: int = 0" for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
)

_stateful("Variable VariableV2", f"-> ref: &dtype; {_SHARED}")
_stateful(
    "Assign", "ref: &T, value: T -> output_ref: &T; validate_shape: bool = True; use_locking: bool = True"
)
_stateful("AssignAdd AssignSub", f"ref: &T, value: T -> output_ref: &T; T: number; {_LOCK}")
_stateful("IsVariableInitialized", "ref: &dtype -> is_initialized: bool")
_stateful("CountUpTo", "ref: &T -> output: T; T: index; limit: int")
_stateful("ApplyGradientDescent", f"var: &T, alpha: T, delta: T -> out: &T; T: number; {_LOCK}")
_stateful(
    _each("Scatter", "Update Add Sub Mul Div Min Max"),
    f"ref: &T, {_SCATTERED} -> output_ref: &T; Tindices: index; {_LOCK}",
)
_stateful(_each("ScatterNd", "Update Add Sub Min Max"), f"ref: &T, {_SCATTERED} -> output_ref: &T; {_ND}")
_stateful("StridedSliceAssign", f"ref: &T, {_SLICE} -> output_ref: &T; Index: index; {_MASKS}")

_stateful(
    "VarHandleOp",
    f"-> resource: resource; dtype: type; {_SHARED}; debug_name: string = ''; "
    "allowed_devices: list(string) = []",
)
_stateful("ReadVariableOp", "resource: resource -> value: dtype")
_stateful("AssignVariableOp", "resource: resource, value: dtype ->; validate_shape: bool = False")
_stateful("AssignAddVariableOp AssignSubVariableOp", "resource: resource, value: dtype ->; dtype: number")
_stateful("VarIsInitializedOp", "resource: resource -> is_initialized: bool")
_stateful("VariableShape", "input: resource -> output: out_type; out_type: index = int32")
_stateful("DestroyResourceOp", "resource: resource ->; ignore_lookup_error: bool = True")
_stateful("ResourceCountUpTo", "resource: resource -> output: T; T: index; limit: int")
_stateful("ResourceApplyGradientDescent", f"var: resource, alpha: T, delta: T ->; T: number; {_LOCK}")
_stateful(
    "ResourceGather",
    "resource: resource, indices: Tindices -> output: dtype; Tindices: index; batch_dims: int = 0; "
    "validate_indices: bool = True",
)
_stateful("ResourceGatherNd", "resource: resource, indices: Tindices -> output: dtype; Tindices: index")
_stateful(
    _each("ResourceScatter", "Update Add Sub Mul Div Min Max"),
    "resource: resource, indices: Tindices, updates: dtype ->; Tindices: index",
)
_stateful(_each("ResourceScatterNd", "Update Add Sub Min Max"), f"ref: resource, {_SCATTERED} ->; {_ND}")
_stateful("ResourceStridedSliceAssign", f"ref: resource, {_SLICE} ->; Index: index; {_MASKS}")

_FLOW = "flow_in: float32 -> flow_out: float32"
declare(
    "TensorArrayV3",
    "size: int32 -> handle: resource, flow: float32; dtype: type; element_shape: shape = None; "
    "dynamic_size: bool = False; clear_after_read: bool = True; identical_element_shapes: bool = False; "
    "tensor_array_name: string = ''",
)
declare("TensorArrayWriteV3", f"handle: resource, index: int32, value: T, {_FLOW}")
declare("TensorArrayScatterV3", f"handle: resource, indices: int32, value: T, {_FLOW}")
declare("TensorArraySplitV3", f"handle: resource, value: T, lengths: int64, {_FLOW}")
declare("TensorArrayReadV3", "handle: resource, index: int32, flow_in: float32 -> value: dtype")
declare(
    "TensorArrayGatherV3",
    "handle: resource, indices: int32, flow_in: float32 -> value: dtype; element_shape: shape = None",
)
declare(
    "TensorArrayConcatV3",
    "handle: resource, flow_in: float32 -> value: dtype, lengths: int64; element_shape_except0: shape = None",
)
declare("TensorArraySizeV3", "handle: resource, flow_in: float32 -> size: int32")
declare("TensorArrayCloseV3", "handle: resource ->")

_LIST, _SHAPE = "input_handle: variant", "element_shape: shape_type"
_TENSOR, _NEW = "tensor: element_dtype", "-> output_handle: variant"
declare("EmptyTensorList", f"{_SHAPE}, max_num_elements: int32 -> handle: variant; element_dtype: type")
declare("TensorListReserve", f"{_SHAPE}, num_elements: int32 -> handle: variant; element_dtype: type")
declare("TensorListFromTensor", f"{_TENSOR}, {_SHAPE} {_NEW}")
declare("TensorListSplit", f"{_TENSOR}, {_SHAPE}, lengths: int64 {_NEW}")
declare("TensorListScatter", f"{_TENSOR}, indices: int32, {_SHAPE} {_NEW}")
declare("TensorListScatterV2", f"{_TENSOR}, indices: int32, {_SHAPE}, num_elements: int32 {_NEW}")
declare("TensorListScatterIntoExistingList", f"{_LIST}, {_TENSOR}, indices: int32 {_NEW}")
declare(
    "TensorListSetItem",
    f"{_LIST}, index: int32, item: element_dtype {_NEW}; resize_if_index_out_of_bounds: bool = False",
)
declare("TensorListPushBack", f"{_LIST}, {_TENSOR} {_NEW}")
declare("TensorListPopBack", f"{_LIST}, element_shape: int32 {_NEW}, {_TENSOR}")
declare("TensorListResize", f"{_LIST}, size: int32 {_NEW}")
declare(
    "TensorListGetItem",
    f"{_LIST}, index: int32, element_shape: Tshape -> item: element_dtype; Tshape: index = int32",
)
declare("TensorListStack", f"{_LIST}, element_shape: int32 -> {_TENSOR}; num_elements: int = -1")
declare("TensorListGather", f"{_LIST}, indices: int32, element_shape: int32 -> values: element_dtype")
declare("TensorListConcat", f"{_LIST} -> {_TENSOR}, lengths: int64; element_shape: shape = None")
declare("TensorListConcatV2", f"{_LIST}, {_SHAPE}, leading_dims: int64 -> {_TENSOR}, lengths: int64")
declare("TensorListLength", f"{_LIST} -> length: int32")
declare("TensorListElementShape", f"{_LIST} -> {_SHAPE}")
