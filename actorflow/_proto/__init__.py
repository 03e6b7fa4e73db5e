"""Protobuf messages that are interchangeable with TensorFlow's. `values` converts their contents."""

from typing import Any

from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

from actorflow._proto.classes import POOL, message_class
from actorflow._proto.classes import coerce as coerce

DataType: Any = EnumTypeWrapper(POOL.FindEnumTypeByName("actorflow.DataType"))

# Every message is here, used or not: that is what lets it, and its class, be pickled.
AllocationDescription: Any = message_class("AllocationDescription")
AllocationRecord: Any = message_class("AllocationRecord")
AllocatorMemoryUsed: Any = message_class("AllocatorMemoryUsed")
AttrValue: Any = message_class("AttrValue")
AutoParallelOptions: Any = message_class("AutoParallelOptions")
ClusterDef: Any = message_class("ClusterDef")
ConfigProto: Any = message_class("ConfigProto")
CoordinatedJob: Any = message_class("CoordinatedJob")
CoordinationServiceConfig: Any = message_class("CoordinationServiceConfig")
CostGraphDef: Any = message_class("CostGraphDef")
DebugOptions: Any = message_class("DebugOptions")
DebugTensorWatch: Any = message_class("DebugTensorWatch")
DeviceStepStats: Any = message_class("DeviceStepStats")
FullTypeDef: Any = message_class("FullTypeDef")
FunctionDef: Any = message_class("FunctionDef")
FunctionDefLibrary: Any = message_class("FunctionDefLibrary")
GPUOptions: Any = message_class("GPUOptions")
GradientDef: Any = message_class("GradientDef")
GraphDebugInfo: Any = message_class("GraphDebugInfo")
GraphDef: Any = message_class("GraphDef")
GraphOptions: Any = message_class("GraphOptions")
JobDef: Any = message_class("JobDef")
MemoryStats: Any = message_class("MemoryStats")
NameAttrList: Any = message_class("NameAttrList")
NodeDef: Any = message_class("NodeDef")
NodeExecStats: Any = message_class("NodeExecStats")
NodeOutput: Any = message_class("NodeOutput")
OpDef: Any = message_class("OpDef")
OpDeprecation: Any = message_class("OpDeprecation")
OptimizerOptions: Any = message_class("OptimizerOptions")
RPCOptions: Any = message_class("RPCOptions")
RegisteredGradient: Any = message_class("RegisteredGradient")
ResourceHandleProto: Any = message_class("ResourceHandleProto")
RewriterConfig: Any = message_class("RewriterConfig")
RunMetadata: Any = message_class("RunMetadata")
RunOptions: Any = message_class("RunOptions")
ScopedAllocatorOptions: Any = message_class("ScopedAllocatorOptions")
SessionMetadata: Any = message_class("SessionMetadata")
StepStats: Any = message_class("StepStats")
TensorDescription: Any = message_class("TensorDescription")
TensorProto: Any = message_class("TensorProto")
TensorShapeProto: Any = message_class("TensorShapeProto")
ThreadPoolOptionProto: Any = message_class("ThreadPoolOptionProto")
VariantTensorDataProto: Any = message_class("VariantTensorDataProto")
VerifierConfig: Any = message_class("VerifierConfig")
VersionDef: Any = message_class("VersionDef")
