; Kernels whose figures are set by hand, for the tests of the binary readers.
target triple = "amdgcn-amd-amdhsa"

@tile = addrspace(3) global [2048 x i32] poison
@sized_at_launch = external addrspace(3) global [0 x i32]

declare void @elsewhere()

; 70 VGPRs and 8 KiB of LDS.
define amdgpu_kernel void @tiled(i32 %i) #0 !reqd_work_group_size !0 {
  %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %i
  store volatile i32 1, ptr addrspace(3) %slot
  call void asm sideeffect "", "~{v69}"()
  ret void
}

; Uses next to nothing, but reserves enough to run two waves only.
define amdgpu_kernel void @padded(i32 %x) #1 {
  %swapped = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 1)
  call void asm sideeffect "", "v"(i32 %swapped)
  ret void
}

; Like a Triton kernel: no hidden argument tells of its LDS.
define amdgpu_kernel void @launched(i32 %i) #2 {
  %slot = getelementptr i32, ptr addrspace(3) @sized_at_launch, i32 %i
  store volatile i32 1, ptr addrspace(3) %slot
  ret void
}

; Its counts are symbolic in assembly, as they rest on every function that it might reach.
define amdgpu_kernel void @calling() #2 {
  call void @elsewhere()
  ret void
}

define void @wide() {
  call void asm sideeffect "", "~{v100}"()
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="128,128" "amdgpu-no-implicitarg-ptr" }
attributes #1 = { "amdgpu-flat-work-group-size"="1,128" "amdgpu-waves-per-eu"="2,2" "amdgpu-no-implicitarg-ptr" }
attributes #2 = { "amdgpu-flat-work-group-size"="1,256" "amdgpu-no-implicitarg-ptr" }

!llvm.ident = !{!1, !2}
!0 = !{i32 64, i32 2, i32 1}
!1 = !{!"clang version 22.1.0"}
!2 = !{!"clang version 9.0.1"}
