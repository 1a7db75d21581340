"""Download the pinned wheels and unpack the files that hold the kernels: python install.py

Nothing is installed into Python's environment, and no dependency of the wheels is fetched.
"""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

SOURCES = Path.home() / ".cache" / "mtiac-production"

# requirement: (the wheel's SHA-256, the modules taken from it)
WHEELS: dict[str, tuple[str, list[str]]] = {
    "vllm==0.35.0": (
        "c1d271311e83a8272ef2b596f28f1145599dde26acdcc38046bb306fc762475b",
        [
            "vllm.lora.ops.triton_ops.kernel_utils",
            "vllm.lora.ops.triton_ops.lora_shrink_op",
            "vllm.model_executor.layers.fused_moe.fused_moe",
            "vllm.model_executor.layers.mamba.ops.mamba_ssm",
            "vllm.model_executor.layers.mamba.ops.ssd_chunk_scan",
            "vllm.model_executor.layers.mamba.ops.ssd_chunk_state",
            "vllm.model_executor.layers.mamba.ops.triton_helpers",
            "vllm.model_executor.layers.quantization.awq_triton",
            "vllm.model_executor.layers.quantization.compressed_tensors.triton_scaled_mm",
            "vllm.model_executor.layers.quantization.utils.int8_utils",
            "vllm.v1.attention.ops.prefix_prefill",
            "vllm.v1.attention.ops.triton_attention_helpers",
            "vllm.v1.attention.ops.triton_decode_attention",
            "vllm.v1.attention.ops.triton_reshape_and_cache_flash",
            "vllm.v1.attention.ops.triton_turboquant_decode",
            "vllm.v1.attention.ops.triton_unified_attention",
            "vllm.v1.sample.ops.topk_topp_triton",
            "vllm.v1.worker.gpu.sample.gumbel",
            "vllm.v1.worker.gpu.spec_decode.draft_logits",
            "vllm.vllm_flash_attn.ops.triton.rotary",
        ],
    ),
    "fla-core==0.6.2": (
        "8b061ad4dd4aba3f9ddf91dbd75aed1fe4473a011d12d2251df52a19530e7e4a",
        [
            "fla.ops.common.chunk_delta_h",
            "fla.ops.common.chunk_o",
            "fla.ops.gated_delta_rule.chunk_fwd_intra",
            "fla.ops.gated_delta_rule.fused_recurrent",
            "fla.ops.utils.cache",
            "fla.ops.utils.op",
            "fla.ops.utils.softplus",
            "fla.ops.utils.solve_tril",
        ],
    ),
    "unsloth==2026.10.9": (
        "feb40b99bc4f8c543a36cbd0fe6e1410d6e4ac16bd4d0c731f607adce3d63bb0",
        ["unsloth.kernels.cross_entropy_loss", "unsloth.kernels.swiglu"],
    ),
    "liger-kernel==0.8.7": (
        "2948150687e9525420bb2bff81a26732e7b41f86979d501141a5092491cedbdc",
        [
            "liger_kernel.ops.experimental.embedding",
            "liger_kernel.ops.layer_norm",
            "liger_kernel.ops.rms_norm",
            "liger_kernel.ops.utils",
        ],
    ),
    "lightllm==0.0.1": (
        "5d299ad9c553eee4bcd1dbcde378ee54366854e0a4fcb5a59d8ec5b281812650",
        [
            "lightllm.common.basemodel.triton_kernel.dequantize_gemm_int4",
            "lightllm.common.basemodel.triton_kernel.destindex_copy_kv",
            "lightllm.models.chatglm2.triton_kernel.rotary_emb",
            "lightllm.models.llama.triton_kernel.gqa_flash_decoding_stage1",
            "lightllm.models.llama.triton_kernel.rmsnorm",
        ],
    ),
    "flag-gems==5.0.2": (
        "d7c5a6121bf2d3f7daddde43bfa7cae739de6cb5b294dcfe7ae6173045c35552",
        [
            "flag_gems.ops.argmax",
            "flag_gems.ops.conv2d",
            "flag_gems.ops.cumsum",
            "flag_gems.ops.embedding_dense_backward",
            "flag_gems.utils.limits",
            "flag_gems.utils.triton_lang_extension",
        ],
    ),
    "sageattention==1.0.6": (
        "fafc66569bed62a16839e820c2612141b5a20accf55b876d941bab9c0ac5d888",
        ["sageattention.attn_qk_int8_per_block"],
    ),
    "bitsandbytes==0.50.2": (
        "55348a9a4a21bfd99cf8c7b32fe67b4030ae5c2a05738e03c1747f65fa6ec283",
        ["bitsandbytes.backends.triton.kernels_4bit"],
    ),
    "accelerated-scan==0.3.1": (
        "81676a54162bb7b522bbf9eee3a093b18c327be92f3f4c82aab3bc3d6372ec97",
        ["accelerated_scan.scalar"],
    ),
    "sglang==0.5.10.post1": (
        "a854a68b11caf6b4b55c241a44378a7cdede7ede325db85c955f131506703bc6",
        [
            "sglang.srt.layers.attention.fla.layernorm_gated",
            "sglang.srt.layers.attention.mamba.causal_conv1d_triton",
            "sglang.srt.layers.attention.mamba.ops.mamba_ssm",
            "sglang.srt.layers.attention.mamba.ops.ssd_chunk_state",
            "sglang.srt.layers.attention.triton_ops.extend_attention",
            "sglang.srt.layers.moe.router",
            "sglang.srt.layers.quantization.int8_kernel",
        ],
    ),
    "conch-triton-kernels==1.3": (
        "bbbdbbcc2ea5650f582a00d9c9ad9ca65b822a64b3cf41856c5e83efcdbe7cea",
        [
            "conch.kernels.attention.paged_attention",
            "conch.kernels.embedding.rotary_embedding",
            "conch.kernels.quantization.bitsandbytes.dequantize_blockwise",
        ],
    ),
    "torchao==0.18.0": (
        "6540b148e40ba81cbd4de86392225a076a1591146e9cebb099b3b234ba9feebe",
        ["torchao.prototype.hqq.kernels", "torchao.prototype.hqq.mixed_mm"],
    ),
}

# Only Python source is read, so every host takes the same wheel.
PLATFORMS = ["--platform", "manylinux_2_28_x86_64", "--platform", "manylinux_2_24_x86_64"]
TARGET = ["--only-binary", ":all:", *PLATFORMS, "--python-version", "3.12"]


def file_of(module: str) -> str:
    return module.replace(".", "/") + ".py"


def main() -> None:
    for requirement, (digest, modules) in WHEELS.items():
        if all((SOURCES / requirement / file_of(module)).exists() for module in modules):
            continue
        with tempfile.TemporaryDirectory() as folder:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
            if subprocess.run([*download, *TARGET, requirement]).returncode:
                sys.exit(f"{requirement}: pip could not download it")
            (wheel,) = Path(folder).glob("*.whl")
            if hashlib.sha256(wheel.read_bytes()).hexdigest() != digest:
                sys.exit(f"{requirement}: {wheel.name} is not the wheel that the baseline was recorded with")
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(SOURCES / requirement, map(file_of, modules))
        print(f"{requirement}: {len(modules)} files in {SOURCES / requirement}")


if __name__ == "__main__":
    main()
