<?xml version="1.0"?>
<trace-query-result>
<node xpath='//trace-toc[1]/run[1]/data[1]/table[11]'>
<row><backtrace id="1"><frame id="2" name="m&#252;hle::grind(int&amp;)" addr="0x10"><binary id="3" name="mill"/></frame><frame id="4" name="main" addr="0x20"/></backtrace></row>
<row><backtrace ref="1"/></row>
<row><backtrace id="5"><frame ref="4"/></backtrace></row>
</node>
</trace-query-result>
