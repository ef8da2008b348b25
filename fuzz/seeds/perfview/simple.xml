<StackWindow>
 <StackSource>
  <Samples>
   <Sample Time="1.5" Metric="2">
    mill!Sieve&lt;int&gt;.Shake()
    mill!main
   </Sample>
   <Sample Time="20"><![CDATA[mill!main]]></Sample>
  </Samples>
 </StackSource>
</StackWindow>
