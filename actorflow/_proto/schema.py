"""Our messages, with the field names and numbers that make them interchangeable with TensorFlow's.

An entry is `Name: field, field...` and goes on over indented lines; `Outer.Inner` is nested in `Outer`.
A field is `number name type`, where `type[]` is repeated, `type[key]` is a map and `@group` names a oneof.
This is a table, not generated code, because generated code is tied to the runtime that it was made for.
"""

GRAPH_MESSAGES = """
GraphDef: 1 node NodeDef[], 4 versions VersionDef, 3 version int32, 2 library FunctionDefLibrary,
    5 debug_info GraphDebugInfo
NodeDef: 1 name string, 2 op string, 3 input string[], 4 device string, 5 attr AttrValue[string],
    6 experimental_debug_info NodeDef.ExperimentalDebugInfo, 7 experimental_type FullTypeDef
AttrValue: 2 s bytes @value, 3 i int64 @value, 4 f float @value, 5 b bool @value, 6 type DataType @value,
    7 shape TensorShapeProto @value, 8 tensor TensorProto @value, 1 list AttrValue.ListValue @value,
    10 func NameAttrList @value, 9 placeholder string @value
TensorShapeProto: 2 dim TensorShapeProto.Dim[], 3 unknown_rank bool
TensorShapeProto.Dim: 1 size int64, 2 name string
TensorProto: 1 dtype DataType, 2 tensor_shape TensorShapeProto, 3 version_number int32,
    4 tensor_content bytes, 13 half_val int32[], 5 float_val float[], 6 double_val double[],
    7 int_val int32[], 8 string_val bytes[], 9 scomplex_val float[], 10 int64_val int64[],
    11 bool_val bool[], 12 dcomplex_val double[], 14 resource_handle_val ResourceHandleProto[],
    15 variant_val VariantTensorDataProto[], 16 uint32_val uint32[], 17 uint64_val uint64[],
    18 float8_val bytes
ResourceHandleProto: 1 device string, 2 container string, 3 name string, 4 hash_code uint64,
    5 maybe_type_name string, 6 dtypes_and_shapes ResourceHandleProto.DtypeAndShape[]
ResourceHandleProto.DtypeAndShape: 1 dtype DataType, 2 shape TensorShapeProto
VariantTensorDataProto: 1 type_name string, 2 metadata bytes, 3 tensors TensorProto[]
AttrValue.ListValue: 2 s bytes[], 3 i int64[], 4 f float[], 5 b bool[], 6 type DataType[],
    7 shape TensorShapeProto[], 8 tensor TensorProto[], 9 func NameAttrList[]
NameAttrList: 1 name string, 2 attr AttrValue[string]
NodeDef.ExperimentalDebugInfo: 1 original_node_names string[], 2 original_func_names string[]
FullTypeDef: 1 type_id FullTypeId, 2 args FullTypeDef[], 3 s string @attr, 4 i int64 @attr
VersionDef: 1 producer int32, 2 min_consumer int32, 3 bad_consumers int32[]
FunctionDefLibrary: 1 function FunctionDef[], 2 gradient GradientDef[],
    3 registered_gradients RegisteredGradient[]
FunctionDef: 1 signature OpDef, 5 attr AttrValue[string], 7 arg_attr FunctionDef.ArgAttrs[uint32],
    8 resource_arg_unique_id uint32[uint32], 3 node_def NodeDef[], 4 ret string[string],
    6 control_ret string[string]
OpDef: 1 name string, 2 input_arg OpDef.ArgDef[], 3 output_arg OpDef.ArgDef[], 20 control_output string[],
    4 attr OpDef.AttrDef[], 8 deprecation OpDeprecation, 5 summary string, 6 description string,
    18 is_commutative bool, 16 is_aggregate bool, 17 is_stateful bool, 19 allows_uninitialized_input bool,
    21 is_distributed_communication bool
OpDef.ArgDef: 1 name string, 2 description string, 3 type DataType, 4 type_attr string,
    5 number_attr string, 6 type_list_attr string, 7 handle_data ResourceHandleProto.DtypeAndShape[],
    16 is_ref bool, 17 experimental_full_type FullTypeDef
OpDef.AttrDef: 1 name string, 2 type string, 3 default_value AttrValue, 4 description string,
    5 has_minimum bool, 6 minimum int64, 7 allowed_values AttrValue
OpDeprecation: 1 version int32, 2 explanation string
FunctionDef.ArgAttrs: 1 attr AttrValue[string]
GradientDef: 1 function_name string, 2 gradient_func string
RegisteredGradient: 1 gradient_func string, 2 registered_op_type string
GraphDebugInfo: 1 files string[], 4 frames_by_id GraphDebugInfo.FileLineCol[fixed64],
    6 traces_by_id GraphDebugInfo.StackTrace[fixed64], 2 traces GraphDebugInfo.StackTrace[string],
    5 name_to_trace_id fixed64[string]
GraphDebugInfo.FileLineCol: 1 file_index int32, 2 line int32, 3 col int32, 4 func string, 5 code string
GraphDebugInfo.StackTrace: 1 file_line_cols GraphDebugInfo.FileLineCol[], 2 frame_id fixed64[]
"""

CONFIG_MESSAGES = """
ConfigProto: 1 device_count int32[string], 2 intra_op_parallelism_threads int32,
    5 inter_op_parallelism_threads int32, 9 use_per_session_threads bool,
    12 session_inter_op_thread_pool ThreadPoolOptionProto[], 3 placement_period int32,
    4 device_filters string[], 6 gpu_options GPUOptions, 18 pluggable_device_options GPUOptions,
    7 allow_soft_placement bool, 8 log_device_placement bool, 10 graph_options GraphOptions,
    11 operation_timeout_in_ms int64, 13 rpc_options RPCOptions, 14 cluster_def ClusterDef,
    15 isolate_session_state bool, 17 share_cluster_devices_in_session bool,
    16 experimental ConfigProto.Experimental
ThreadPoolOptionProto: 1 num_threads int32, 2 global_name string
GPUOptions: 1 per_process_gpu_memory_fraction double, 4 allow_growth bool, 2 allocator_type string,
    3 deferred_deletion_bytes int64, 5 visible_device_list string, 6 polling_active_delay_usecs int32,
    7 polling_inactive_delay_msecs int32, 8 force_gpu_compatible bool,
    9 experimental GPUOptions.Experimental
GPUOptions.Experimental: 1 virtual_devices GPUOptions.Experimental.VirtualDevices[],
    15 num_virtual_devices_per_gpu int32, 2 use_unified_memory bool, 3 num_dev_to_dev_copy_streams int32,
    4 collective_ring_order string, 5 timestamped_allocator bool, 7 kernel_tracker_max_interval int32,
    8 kernel_tracker_max_bytes int32, 9 kernel_tracker_max_pending int32,
    10 internal_fragmentation_fraction double, 11 use_cuda_malloc_async bool,
    12 disallow_retry_on_allocation_failure bool, 13 gpu_host_mem_limit_in_mb float,
    14 gpu_host_mem_disallow_growth bool, 16 gpu_system_memory_size_in_mb int32,
    17 populate_pjrt_gpu_client_creation_info bool, 18 node_id int32,
    19 stream_merge_options GPUOptions.Experimental.StreamMergeOptions
GPUOptions.Experimental.VirtualDevices: 1 memory_limit_mb float[], 2 priority int32[],
    3 device_ordinal int32[]
GPUOptions.Experimental.StreamMergeOptions: 1 merge_host_to_device_stream bool,
    2 merge_device_to_host_stream bool, 3 merge_device_to_device_stream bool
GraphOptions: 2 enable_recv_scheduling bool, 3 optimizer_options OptimizerOptions, 4 build_cost_model int64,
    9 build_cost_model_after int64, 5 infer_shapes bool, 6 place_pruned_graph bool,
    7 enable_bfloat16_sendrecv bool, 8 timeline_step int32, 10 rewrite_options RewriterConfig
OptimizerOptions: 1 do_common_subexpression_elimination bool, 2 do_constant_folding bool,
    6 max_folded_constant_in_bytes int64, 4 do_function_inlining bool, 3 opt_level OptimizerOptions.Level,
    5 global_jit_level OptimizerOptions.GlobalJitLevel, 7 cpu_global_jit bool
RewriterConfig: 50 cpu_layout_conversion RewriterConfig.CpuLayout, 1 layout_optimizer RewriterConfig.Toggle,
    3 constant_folding RewriterConfig.Toggle, 13 shape_optimization RewriterConfig.Toggle,
    14 remapping RewriterConfig.Toggle, 24 common_subgraph_elimination RewriterConfig.Toggle,
    7 arithmetic_optimization RewriterConfig.Toggle, 8 dependency_optimization RewriterConfig.Toggle,
    9 loop_optimization RewriterConfig.Toggle, 10 function_optimization RewriterConfig.Toggle,
    11 debug_stripper RewriterConfig.Toggle, 2 disable_model_pruning bool,
    15 scoped_allocator_optimization RewriterConfig.Toggle,
    18 pin_to_host_optimization RewriterConfig.Toggle, 22 implementation_selector RewriterConfig.Toggle,
    23 auto_mixed_precision RewriterConfig.Toggle, 25 auto_mixed_precision_mkl RewriterConfig.Toggle,
    31 auto_mixed_precision_onednn_bfloat16 RewriterConfig.Toggle,
    29 auto_mixed_precision_cpu RewriterConfig.Toggle, 19 disable_meta_optimizer bool,
    32 disable_tfg_optimizer bool, 28 use_plugin_optimizers RewriterConfig.Toggle,
    30 experimental_conditional_code_motion RewriterConfig.Toggle,
    12 meta_optimizer_iterations RewriterConfig.NumIterationsType, 17 min_graph_nodes int32,
    26 experimental_disable_compressed_tensor_optimization bool,
    27 experimental_disable_folding_quantization_emulation bool,
    4 memory_optimization RewriterConfig.MemOptType, 6 memory_optimizer_target_node_name_scope string,
    20 meta_optimizer_timeout_ms int64, 5 auto_parallel AutoParallelOptions,
    21 fail_on_optimizer_errors bool, 16 scoped_allocator_opts ScopedAllocatorOptions,
    100 optimizers string[], 200 custom_optimizers RewriterConfig.CustomGraphOptimizer[],
    300 inter_optimizer_verifier_config VerifierConfig, 301 post_optimization_verifier_config VerifierConfig
AutoParallelOptions: 1 enable bool, 2 num_replicas int32
ScopedAllocatorOptions: 1 enable_op string[]
RewriterConfig.CustomGraphOptimizer: 1 name string, 2 parameter_map AttrValue[string]
VerifierConfig: 1 verification_timeout_in_ms int64, 2 structure_verifier VerifierConfig.Toggle
RPCOptions: 1 use_rpc_for_inprocess_master bool, 2 compression_algorithm string, 3 compression_level int32,
    4 cache_rpc_response bool, 5 disable_session_connection_sharing bool, 6 num_channels_per_target int32
ClusterDef: 1 job JobDef[]
JobDef: 1 name string, 2 tasks string[int32]
ConfigProto.Experimental: 1 collective_group_leader string, 3 executor_type string,
    4 recv_buf_max_chunk int32, 5 use_numa_affinity bool,
    6 collective_deterministic_sequential_execution bool, 7 collective_nccl bool,
    8 share_session_state_in_clusterspec_propagation bool, 9 disable_thread_spinning bool,
    10 share_cluster_devices_in_session bool, 11 session_metadata SessionMetadata,
    12 optimize_for_static_graph bool, 13 enable_mlir_bridge bool,
    17 mlir_bridge_rollout ConfigProto.Experimental.MlirBridgeRollout,
    16 enable_mlir_graph_optimization bool, 14 disable_output_partition_graphs bool,
    15 xla_fusion_autotuner_thresh int64, 18 use_tfrt bool, 27 enable_multi_host bool,
    32 tfrt_use_ifrt bool, 28 backend_server_port int32, 29 target_tpu bool, 30 target_gpu bool,
    31 stream_merge_threshold int32, 21 disable_functional_ops_lowering bool,
    22 xla_prefer_single_graph_cluster bool, 23 coordination_config CoordinationServiceConfig,
    24 disable_optimize_for_static_graph bool, 26 disable_eager_executor_streaming_enqueue bool,
    33 finalize_function_library_runtime bool, 34 finalize_resource_manager bool, 35 tf2xla_dump_dir string,
    36 online_cost_analysis bool
SessionMetadata: 1 name string, 2 version int64
CoordinationServiceConfig: 1 service_type string, 2 service_leader string, 3 enable_health_check bool,
    4 cluster_register_timeout_in_ms int64, 14 cluster_register_with_barrier bool,
    5 heartbeat_timeout_in_ms int64, 10 coordinated_job_list CoordinatedJob[],
    7 shutdown_barrier_timeout_in_ms int64, 8 agent_destruction_without_shutdown bool,
    9 recoverable_jobs string[], 11 allow_new_incarnation_to_reconnect bool, 12 force_disable bool,
    13 poll_for_error_from_service_at_startup bool
CoordinatedJob: 1 name string, 2 num_tasks int32
"""

RUN_MESSAGES = """
RunOptions: 1 trace_level RunOptions.TraceLevel, 2 timeout_in_ms int64, 3 inter_op_thread_pool int32,
    5 output_partition_graphs bool, 6 debug_options DebugOptions, 7 report_tensor_allocations_upon_oom bool,
    8 experimental RunOptions.Experimental
DebugOptions: 4 debug_tensor_watch_opts DebugTensorWatch[], 10 global_step int64,
    11 reset_disk_byte_usage bool
DebugTensorWatch: 1 node_name string, 2 output_slot int32, 3 debug_ops string[], 4 debug_urls string[],
    5 tolerate_debug_op_creation_failures bool
RunOptions.Experimental: 1 collective_graph_key int64, 2 use_run_handler_pool bool,
    3 run_handler_pool_options RunOptions.Experimental.RunHandlerPoolOptions
RunOptions.Experimental.RunHandlerPoolOptions: 1 priority int64
RunMetadata: 1 step_stats StepStats, 2 cost_graph CostGraphDef, 3 partition_graphs GraphDef[],
    4 function_graphs RunMetadata.FunctionGraphs[], 5 session_metadata SessionMetadata
StepStats: 1 dev_stats DeviceStepStats[]
DeviceStepStats: 1 device string, 2 node_stats NodeExecStats[], 3 thread_names string[uint32]
NodeExecStats: 1 node_name string, 2 all_start_micros int64, 3 op_start_rel_micros int64,
    4 op_end_rel_micros int64, 5 all_end_rel_micros int64, 6 memory AllocatorMemoryUsed[],
    7 output NodeOutput[], 8 timeline_label string, 9 scheduled_micros int64, 10 thread_id uint32,
    11 referenced_tensor AllocationDescription[], 12 memory_stats MemoryStats, 13 all_start_nanos int64,
    14 op_start_rel_nanos int64, 15 op_end_rel_nanos int64, 16 all_end_rel_nanos int64,
    17 scheduled_nanos int64
AllocatorMemoryUsed: 1 allocator_name string, 2 total_bytes int64, 3 peak_bytes int64, 4 live_bytes int64,
    6 allocation_records AllocationRecord[], 5 allocator_bytes_in_use int64
AllocationRecord: 1 alloc_micros int64, 2 alloc_bytes int64
NodeOutput: 1 slot int32, 3 tensor_description TensorDescription
TensorDescription: 1 dtype DataType, 2 shape TensorShapeProto,
    4 allocation_description AllocationDescription
AllocationDescription: 1 requested_bytes int64, 2 allocated_bytes int64, 3 allocator_name string,
    4 allocation_id int64, 5 has_single_reference bool, 6 ptr uint64
MemoryStats: 1 temp_memory_size int64, 3 persistent_memory_size int64,
    5 persistent_tensor_alloc_ids int64[], 2 device_temp_memory_size int64,
    4 device_persistent_memory_size int64, 6 device_persistent_tensor_alloc_ids int64[]
CostGraphDef: 1 node CostGraphDef.Node[], 2 cost CostGraphDef.AggregatedCost[]
CostGraphDef.Node: 1 name string, 2 device string, 3 id int32, 4 input_info CostGraphDef.Node.InputInfo[],
    5 output_info CostGraphDef.Node.OutputInfo[], 6 temporary_memory_size int64,
    12 persistent_memory_size int64, 10 host_temp_memory_size int64, 11 device_temp_memory_size int64,
    16 device_persistent_memory_size int64, 9 compute_cost int64, 14 compute_time int64,
    15 memory_time int64, 7 is_final bool, 8 control_input int32[], 17 inaccurate bool
CostGraphDef.Node.InputInfo: 1 preceding_node int32, 2 preceding_port int32
CostGraphDef.Node.OutputInfo: 1 size int64, 2 alias_input_port int64, 3 shape TensorShapeProto,
    4 dtype DataType
CostGraphDef.AggregatedCost: 1 cost float, 2 dimension string
RunMetadata.FunctionGraphs: 1 partition_graphs GraphDef[], 2 pre_optimization_graph GraphDef,
    3 post_optimization_graph GraphDef
"""

ENUMS = """
DataType: 0 DT_INVALID, 1 DT_FLOAT, 2 DT_DOUBLE, 3 DT_INT32, 4 DT_UINT8, 5 DT_INT16, 6 DT_INT8, 7 DT_STRING,
    8 DT_COMPLEX64, 9 DT_INT64, 10 DT_BOOL, 11 DT_QINT8, 12 DT_QUINT8, 13 DT_QINT32, 14 DT_BFLOAT16,
    15 DT_QINT16, 16 DT_QUINT16, 17 DT_UINT16, 18 DT_COMPLEX128, 19 DT_HALF, 20 DT_RESOURCE, 21 DT_VARIANT,
    22 DT_UINT32, 23 DT_UINT64, 24 DT_FLOAT8_E5M2, 25 DT_FLOAT8_E4M3FN, 26 DT_FLOAT8_E4M3FNUZ,
    27 DT_FLOAT8_E4M3B11FNUZ, 28 DT_FLOAT8_E5M2FNUZ, 29 DT_INT4, 30 DT_UINT4, 31 DT_INT2, 32 DT_UINT2,
    33 DT_FLOAT4_E2M1FN, 101 DT_FLOAT_REF, 102 DT_DOUBLE_REF, 103 DT_INT32_REF, 104 DT_UINT8_REF,
    105 DT_INT16_REF, 106 DT_INT8_REF, 107 DT_STRING_REF, 108 DT_COMPLEX64_REF, 109 DT_INT64_REF,
    110 DT_BOOL_REF, 111 DT_QINT8_REF, 112 DT_QUINT8_REF, 113 DT_QINT32_REF, 114 DT_BFLOAT16_REF,
    115 DT_QINT16_REF, 116 DT_QUINT16_REF, 117 DT_UINT16_REF, 118 DT_COMPLEX128_REF, 119 DT_HALF_REF,
    120 DT_RESOURCE_REF, 121 DT_VARIANT_REF, 122 DT_UINT32_REF, 123 DT_UINT64_REF, 124 DT_FLOAT8_E5M2_REF,
    125 DT_FLOAT8_E4M3FN_REF, 126 DT_FLOAT8_E4M3FNUZ_REF, 127 DT_FLOAT8_E4M3B11FNUZ_REF,
    128 DT_FLOAT8_E5M2FNUZ_REF, 129 DT_INT4_REF, 130 DT_UINT4_REF, 131 DT_INT2_REF, 132 DT_UINT2_REF,
    133 DT_FLOAT4_E2M1FN_REF
FullTypeId: 0 TFT_UNSET, 1 TFT_VAR, 2 TFT_ANY, 3 TFT_PRODUCT, 4 TFT_NAMED, 20 TFT_FOR_EACH,
    100 TFT_CALLABLE, 1000 TFT_TENSOR, 1001 TFT_ARRAY, 1002 TFT_OPTIONAL, 1003 TFT_LITERAL,
    1004 TFT_ENCODED, 1005 TFT_SHAPE_TENSOR, 200 TFT_BOOL, 201 TFT_UINT8, 202 TFT_UINT16, 203 TFT_UINT32,
    204 TFT_UINT64, 205 TFT_INT8, 206 TFT_INT16, 207 TFT_INT32, 208 TFT_INT64, 209 TFT_HALF, 210 TFT_FLOAT,
    211 TFT_DOUBLE, 215 TFT_BFLOAT16, 212 TFT_COMPLEX64, 213 TFT_COMPLEX128, 214 TFT_STRING,
    10102 TFT_DATASET, 10103 TFT_RAGGED, 10104 TFT_ITERATOR, 10202 TFT_MUTEX_LOCK, 10203 TFT_LEGACY_VARIANT
OptimizerOptions.Level: 0 L1, -1 L0
OptimizerOptions.GlobalJitLevel: 0 DEFAULT, -1 OFF, 1 ON_1, 2 ON_2
RewriterConfig.CpuLayout: 0 NO_CONVERSION_ON_CPU, 1 NCHW_TO_NHWC, 2 NHWC_TO_NCHW
RewriterConfig.Toggle: 0 DEFAULT, 1 ON, 2 OFF, 3 AGGRESSIVE, 4 EXPERIMENTAL_MLIR, 5 EXPERIMENTAL_BOTH
RewriterConfig.NumIterationsType: 0 DEFAULT_NUM_ITERS, 1 ONE, 2 TWO
RewriterConfig.MemOptType: 0 DEFAULT_MEM_OPT, 1 NO_MEM_OPT, 2 MANUAL, 4 SWAPPING_HEURISTICS,
    5 RECOMPUTATION_HEURISTICS, 6 SCHEDULING_HEURISTICS, 3 HEURISTICS
VerifierConfig.Toggle: 0 DEFAULT, 1 ON, 2 OFF
ConfigProto.Experimental.MlirBridgeRollout: 0 MLIR_BRIDGE_ROLLOUT_UNSPECIFIED,
    1 MLIR_BRIDGE_ROLLOUT_ENABLED, 2 MLIR_BRIDGE_ROLLOUT_DISABLED
RunOptions.TraceLevel: 0 NO_TRACE, 1 SOFTWARE_TRACE, 2 HARDWARE_TRACE, 3 FULL_TRACE
"""
