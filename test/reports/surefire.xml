<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report-3.0.xsd" version="3.0" name="CalcTest" time="0.046" tests="3" errors="0" skipped="1" failures="1">
  <testcase name="adds" classname="CalcTest" time="0.017">
    <failure message="expected: &lt;5&gt; but was: &lt;-1&gt;" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: expected: <5> but was: <-1>
]]></failure>
  </testcase>
  <testcase name="zero" classname="CalcTest" time="0.003"/>
  <testcase name="later" classname="CalcTest" time="0.0">
    <skipped message="void CalcTest.later() is @Disabled"/>
  </testcase>
</testsuite>