"""The tables and enums of `TFLiteSettings`, from LiteRT's configuration schema. No wheel has its bindings."""

from __future__ import annotations

SETTINGS_ROOT = "TFLiteSettings"
SCALAR_CODES = {"bool": "?", "ubyte": "B", "int": "i", "long": "q"}  # for `struct`. An enum is an int


def _fields(text: str) -> dict[str, str]:
    return {name: kind for name, _, kind in (field.partition(":") for field in text.split())}


def _numbered(names: str, *numbers: int) -> dict[str, int]:
    """Without `numbers`, the names count from 0."""
    return dict(zip(names.split(), numbers or range(len(names.split()))))


# Each field's type, in the order of the flatbuffer's slots. `[T]` is a vector.
SETTINGS_TABLES = {
    SETTINGS_ROOT: _fields(
        """delegate:Delegate nnapi_settings:NNAPISettings gpu_settings:GPUSettings
        hexagon_settings:HexagonSettings xnnpack_settings:XNNPackSettings coreml_settings:CoreMLSettings
        cpu_settings:CPUSettings max_delegated_partitions:int edgetpu_settings:EdgeTpuSettings
        coral_settings:CoralSettings fallback_settings:FallbackSettings disable_default_delegates:bool
        stable_delegate_loader_settings:StableDelegateLoaderSettings
        google_edgetpu_settings:GoogleEdgeTpuSettings compilation_caching_settings:CompilationCachingSettings
        armnn_settings:ArmNNSettings mtk_neuron_settings:MtkNeuronSettings"""
    ),
    "NNAPISettings": _fields(
        """accelerator_name:string cache_directory:string model_token:string
        execution_preference:NNAPIExecutionPreference no_of_nnapi_instances_to_cache:int
        fallback_settings:FallbackSettings allow_nnapi_cpu_on_android_10_plus:bool
        execution_priority:NNAPIExecutionPriority allow_dynamic_dimensions:bool
        allow_fp16_precision_for_fp32:bool use_burst_computation:bool support_library_handle:long"""
    ),
    "GPUSettings": _fields(
        """is_precision_loss_allowed:bool enable_quantized_inference:bool force_backend:GPUBackend
        inference_priority1:GPUInferencePriority inference_priority2:GPUInferencePriority
        inference_priority3:GPUInferencePriority inference_preference:GPUInferenceUsage
        cache_directory:string model_token:string"""
    ),
    "HexagonSettings": _fields(
        "debug_level:int powersave_level:int print_graph_profile:bool print_graph_debug:bool"
    ),
    "XNNPackSettings": _fields(
        "num_threads:int flags:XNNPackFlags weight_cache_file_path:string runtime_flags:int"
    ),
    "CoreMLSettings": _fields(
        """enabled_devices:EnabledDevices coreml_version:int max_delegated_partitions:int
        min_nodes_per_partition:int"""
    ),
    "CPUSettings": _fields("num_threads:int"),
    "EdgeTpuSettings": _fields(
        """inference_power_state:EdgeTpuPowerState inactive_power_configs:[EdgeTpuInactivePowerConfig]
        inference_priority:int edgetpu_device_spec:EdgeTpuDeviceSpec model_token:string
        float_truncation_type:FloatTruncationType qos_class:QosClass hardware_cluster_ids:[int]
        public_model_id:string use_layer_ir_tgc_backend:UseLayerIrTgcBackend use_tpu_server:bool"""
    ),
    "EdgeTpuInactivePowerConfig": _fields("inactive_power_state:EdgeTpuPowerState inactive_timeout_us:long"),
    "EdgeTpuDeviceSpec": _fields(
        "platform_type:PlatformType num_chips:int device_paths:[string] chip_family:int"
    ),
    "CoralSettings": _fields(
        "device:string performance:Performance usb_always_dfu:bool usb_max_bulk_in_queue_length:int"
    ),
    "FallbackSettings": _fields(
        "allow_automatic_fallback_on_compilation_error:bool allow_automatic_fallback_on_execution_error:bool"
    ),
    "StableDelegateLoaderSettings": _fields("delegate_path:string delegate_name:string"),
    "GoogleEdgeTpuSettings": _fields(
        """log_verbosity:int enable_tracing:bool priority:Priority extension_data:[ubyte]
        model_identifier:string use_async_api:bool delegate_should_manage_cache_for_inputs:bool
        delegate_should_manage_cache_for_outputs:bool prefer_cache_coherency_for_inputs:TriState
        prefer_cache_coherency_for_outputs:TriState allow_fp16_precision_for_fp32:bool"""
    ),
    "CompilationCachingSettings": _fields("cache_dir:string model_token:string"),
    "ArmNNSettings": _fields("backends:string fastmath:bool additional_parameters:string"),
    "MtkNeuronSettings": _fields(
        """execution_preference:ExecutionPreference execution_priority:ExecutionPriority
        optimization_hints:[OptimizationHint] operation_check_mode:OperationCheckMode
        allow_fp16_precision_for_fp32:bool use_ahwb:bool use_cacheable_buffer:bool compile_options:[string]
        accelerator_names:[string] neuron_config_path:string inference_deadline_ms:int
        inference_abort_time_ms:int"""
    ),
}

_XNNPACK_FLAGS = {
    **_numbered("NO_FLAGS FLAG_QS8 FLAG_QU8 FLAG_QS8_QU8 FLAG_FORCE_FP16"),
    "FLAG_DYNAMIC_FULLY_CONNECTED": 8,
    "FLAG_VARIABLE_OPERATORS": 16,
    "FLAG_TRANSIENT_INDIRECTION_BUFFER": 32,
    "FLAG_ENABLE_LATEST_OPERATORS": 64,
    "FLAG_ENABLE_SUBGRAPH_RESHAPING": 128,
}

SETTINGS_ENUMS = {
    "Delegate": _numbered("NONE NNAPI GPU HEXAGON XNNPACK EDGETPU EDGETPU_CORAL CORE_ML ARMNN MTK_NEURON"),
    "NNAPIExecutionPreference": _numbered(
        "UNDEFINED NNAPI_LOW_POWER NNAPI_FAST_SINGLE_ANSWER NNAPI_SUSTAINED_SPEED"
    ),
    "NNAPIExecutionPriority": _numbered(
        "NNAPI_PRIORITY_UNDEFINED NNAPI_PRIORITY_LOW NNAPI_PRIORITY_MEDIUM NNAPI_PRIORITY_HIGH"
    ),
    "GPUBackend": _numbered("UNSET OPENCL OPENGL"),
    "GPUInferencePriority": _numbered(
        "GPU_PRIORITY_AUTO GPU_PRIORITY_MAX_PRECISION GPU_PRIORITY_MIN_LATENCY GPU_PRIORITY_MIN_MEMORY_USAGE"
    ),
    "GPUInferenceUsage": _numbered(
        "GPU_INFERENCE_PREFERENCE_FAST_SINGLE_ANSWER GPU_INFERENCE_PREFERENCE_SUSTAINED_SPEED"
    ),
    "XNNPackFlags": {f"TFLITE_XNNPACK_DELEGATE_{name}": value for name, value in _XNNPACK_FLAGS.items()},
    "EnabledDevices": _numbered("DEVICES_ALL DEVICES_WITH_NEURAL_ENGINE"),
    "EdgeTpuPowerState": _numbered(
        """UNDEFINED_POWERSTATE TPU_CORE_OFF READY ACTIVE_MIN_POWER ACTIVE_VERY_LOW_POWER ACTIVE_LOW_POWER
        ACTIVE OVER_DRIVE"""
    ),
    "FloatTruncationType": _numbered("UNSPECIFIED NO_TRUNCATION BFLOAT16 HALF"),
    "QosClass": _numbered("QOS_UNDEFINED BEST_EFFORT REALTIME"),
    "UseLayerIrTgcBackend": _numbered(
        """USE_LAYER_IR_TGC_BACKEND_UNSPECIFIED USE_LAYER_IR_TGC_BACKEND_NO USE_LAYER_IR_TGC_BACKEND_YES
        USE_LAYER_IR_TGC_BACKEND_AUTO"""
    ),
    "PlatformType": _numbered("MMIO REFERENCE SIMULATOR REMOTE_SIMULATOR"),
    "Performance": _numbered("UNDEFINED MAXIMUM HIGH MEDIUM LOW"),
    "Priority": _numbered("PRIORITY_UNDEFINED PRIORITY_LOW PRIORITY_MEDIUM PRIORITY_HIGH"),
    "TriState": _numbered("TRISTATE_UNDEFINED TRISTATE_FALSE TRISTATE_TRUE"),
    "ExecutionPreference": _numbered(
        """PREFERENCE_UNDEFINED PREFERENCE_LOW_POWER PREFERENCE_FAST_SINGLE_ANSWER PREFERENCE_SUSTAINED_SPEED
        PREFERENCE_TURBO_BOOST"""
    ),
    "ExecutionPriority": _numbered(
        "PRIORITY_UNDEFINED PRIORITY_LOW PRIORITY_MEDIUM PRIORITY_HIGH", 0, 90, 100, 110
    ),
    "OptimizationHint": _numbered(
        "OPTIMIZATION_NONE OPTIMIZATION_LOW_LATENCY OPTIMIZATION_DEEP_FUSION OPTIMIZATION_BATCH_PROCESSING"
    ),
    "OperationCheckMode": _numbered("NO_OPERATION_CHECK PER_NODE_OPERATION_CHECK PRE_OPERATION_CHECK"),
}
