<?xml version="1.0" encoding="utf-8"?>
<StackWindow>
 <StackSource>
  <Frames Count="4">
   <Frame ID="0">Process64 my mill (40) Args: --secret</Frame>
   <Frame ID="1">Thread (44) CPU=3ms (grinder)</Frame>
   <Frame ID="2">c:\users\ann\mill!main</Frame>
   <Frame ID="3" OptimizationTier="QuickJitted">c:\users\ann\mill!Sieve&lt;int&gt;.Shake()</Frame>
  </Frames>
  <Stacks Count="4">
   <Stack ID="0" CallerID="3" FrameID="3" />
   <Stack ID="1" CallerID="-1" FrameID="0" />
   <Stack ID="2" CallerID="1" FrameID="1" />
   <Stack ID="3" CallerID="2" FrameID="2" />
  </Stacks>
  <Samples Count="2">
   <Sample ID="0" Time="1.500" StackID="0" Metric="2" />
   <Sample ID="1" Time="20.000" StackID="3" />
  </Samples>
 </StackSource>
 <StackWindowGuiState><Notes>Sample</Notes></StackWindowGuiState>
</StackWindow>
