; Two handoffs of one value to AGPRs, which must stay two.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.regalloc.handoff(i32, i32 immarg)

define amdgpu_kernel void @parked(ptr addrspace(1) %out, i32 %x) "target-cpu"="gfx942" {
  %a = call i32 @llvm.amdgcn.regalloc.handoff(i32 %x, i32 2)
  %b = call i32 @llvm.amdgcn.regalloc.handoff(i32 %x, i32 2)
  call void asm sideeffect "", "a,a"(i32 %a, i32 %b)
  ret void
}
